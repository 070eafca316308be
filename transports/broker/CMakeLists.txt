waybill_library(broker USES interfaces LIBRARIES OpenSSL::SSL Boost::url)
