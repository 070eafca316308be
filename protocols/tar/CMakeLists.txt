pkg_check_modules(libarchive REQUIRED IMPORTED_TARGET libarchive)
waybill_library(tar USES base LIBRARIES PkgConfig::libarchive)
