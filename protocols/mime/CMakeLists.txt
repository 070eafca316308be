pkg_check_modules(GMIME REQUIRED IMPORTED_TARGET gmime-3.0)
waybill_library(mime USES model LIBRARIES PkgConfig::GMIME)
