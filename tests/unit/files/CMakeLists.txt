waybill_unit_tests(files USES files)
