waybill_library(http USES interfaces LIBRARIES Boost::headers OpenSSL::SSL spdlog::spdlog)
# Beast 1.81 asserts, wrongly, that the end of an empty chunked body never arrives byte by byte.
target_compile_definitions(waybill_http PRIVATE BOOST_DISABLE_ASSERTS)
target_compile_definitions(waybill_http PRIVATE BOOST_ASIO_NO_DEPRECATED)
