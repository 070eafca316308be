waybill_library(directory USES interfaces LIBRARIES Boost::json)
