waybill_library(model USES base)
