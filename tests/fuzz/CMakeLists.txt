waybill_library(fuzz USES as2 mail x12 edifact stomp formats LIBRARIES OpenSSL::Crypto ALONE entry.cpp)

if(CMAKE_CXX_FLAGS MATCHES fuzzer-no-link)
  add_executable(fuzzer entry.cpp)
  target_link_libraries(fuzzer PRIVATE waybill_fuzz -fsanitize=fuzzer)
endif()
