waybill_library(smime USES model mime cms LIBRARIES fmt::fmt)
