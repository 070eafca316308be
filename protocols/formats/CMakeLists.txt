find_package(LibXml2 REQUIRED)
waybill_library(formats USES model LIBRARIES Boost::json LibXml2::LibXml2 OpenSSL::Crypto)
