waybill_library(base LIBRARIES Threads::Threads)
