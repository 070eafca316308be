waybill_unit_tests(edi USES x12 edifact)
