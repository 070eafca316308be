waybill_library(edi USES model LIBRARIES Boost::json fmt::fmt)
