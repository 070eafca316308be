waybill_unit_tests(http USES http curl LIBRARIES OpenSSL::SSL)
