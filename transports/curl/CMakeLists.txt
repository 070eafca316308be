find_package(CURL 7.85 REQUIRED)
find_package(LibXml2 REQUIRED)
waybill_library(curl USES interfaces LIBRARIES CURL::libcurl LibXml2::LibXml2 OpenSSL::SSL)
