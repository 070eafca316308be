# Debian's pkg-config file for Proton names a folder that does not exist.
find_library(PROTON_LIBRARY qpid-proton REQUIRED)
waybill_library(jms USES interfaces broker stomp LIBRARIES ${PROTON_LIBRARY} OpenSSL::Crypto fmt::fmt)
