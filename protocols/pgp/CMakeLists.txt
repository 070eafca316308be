pkg_check_modules(RNP REQUIRED IMPORTED_TARGET librnp>=0.16.1)
find_package(ZLIB REQUIRED)
waybill_library(pgp USES model LIBRARIES PkgConfig::RNP ZLIB::ZLIB)
