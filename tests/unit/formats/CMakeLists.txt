waybill_unit_tests(formats USES formats)
