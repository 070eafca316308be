waybill_library(edifact USES edi LIBRARIES fmt::fmt)
