waybill_library(as2 USES model mime cms smime LIBRARIES fmt::fmt)
