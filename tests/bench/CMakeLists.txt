add_executable(waybill_bench)
waybill_sources(waybill_bench)
target_link_libraries(waybill_bench PRIVATE waybill_as2 waybill_smime waybill_cms waybill_config waybill_curl
                      waybill_db waybill_files waybill_http waybill_jms waybill_nats waybill_x12
                      Boost::json OpenSSL::SSL fmt::fmt)
target_compile_definitions(waybill_bench PRIVATE WAYBILL_BROKERS="${PROJECT_SOURCE_DIR}/tests/brokers")
if(NOT WAYBILL_TESTS)
  set_target_properties(waybill_bench PROPERTIES EXCLUDE_FROM_ALL ON)
endif()
