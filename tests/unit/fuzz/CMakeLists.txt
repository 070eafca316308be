waybill_unit_tests(fuzz USES fuzz)
