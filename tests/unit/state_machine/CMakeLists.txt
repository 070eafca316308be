waybill_unit_tests(state_machine USES engine)
