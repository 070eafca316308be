find_package(LibXml2 REQUIRED)
waybill_library(xml USES base LIBRARIES LibXml2::LibXml2 fmt::fmt)
