pkg_check_modules(yaml_cpp REQUIRED IMPORTED_TARGET yaml-cpp)
find_package(date REQUIRED)
find_package(LibXml2 REQUIRED)
waybill_library(config USES model LIBRARIES PkgConfig::yaml_cpp Boost::json Boost::url LibXml2::LibXml2 OpenSSL::Crypto fmt::fmt
                date::date-tz)
