waybill_unit_tests(stomp USES stomp)
