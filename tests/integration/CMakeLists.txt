waybill_unit_tests(integration USES engine db files curl)
