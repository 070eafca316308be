waybill_unit_tests(nats USES nats_protocol)
