waybill_unit_tests(core USES model)
