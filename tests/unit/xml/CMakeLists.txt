waybill_unit_tests(xml USES xml)
