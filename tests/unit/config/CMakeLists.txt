waybill_unit_tests(config USES config)
