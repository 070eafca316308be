waybill_library(x12 USES edi LIBRARIES fmt::fmt)
