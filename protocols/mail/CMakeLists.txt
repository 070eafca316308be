pkg_check_modules(glib REQUIRED IMPORTED_TARGET glib-2.0)
waybill_library(mail USES base mime LIBRARIES fmt::fmt PkgConfig::glib)
