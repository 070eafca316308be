waybill_library(files USES interfaces)
