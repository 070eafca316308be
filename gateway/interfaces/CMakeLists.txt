waybill_library(interfaces USES model)
