waybill_library(nats_protocol USES base LIBRARIES fmt::fmt)
