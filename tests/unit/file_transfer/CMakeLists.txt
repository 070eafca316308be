waybill_unit_tests(file_transfer USES mail curl pgp xml)
