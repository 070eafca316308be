find_package(ZLIB REQUIRED)
waybill_library(cms USES interfaces mime LIBRARIES OpenSSL::Crypto ZLIB::ZLIB fmt::fmt)
