waybill_library(api USES interfaces config engine LIBRARIES Boost::json OpenSSL::Crypto fmt::fmt spdlog::spdlog)
target_compile_definitions(waybill_api PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")

set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS openapi.json)
file(READ openapi.json openapi)
file(CONFIGURE OUTPUT openapi.inc CONTENT "R\"openapi(@openapi@)openapi\"\n" @ONLY)
target_include_directories(waybill_api PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
