find_package(ZLIB REQUIRED)
waybill_unit_tests(smime USES as2 mail LIBRARIES OpenSSL::Crypto ZLIB::ZLIB)
