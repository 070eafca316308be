waybill_unit_tests(outbox USES engine)
