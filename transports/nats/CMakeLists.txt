waybill_library(nats USES interfaces broker nats_protocol LIBRARIES OpenSSL::Crypto Boost::json fmt::fmt)
