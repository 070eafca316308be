waybill_library(evidence USES model mime cms smime as2 mail tar LIBRARIES fmt::fmt)
