waybill_unit_tests(evidence USES evidence files)
