waybill_unit_tests(cluster USES db)
