waybill_library(stomp USES base)
