# Installs the client library for find_package(waybill). It is one shared library, so that a project which
# uses it needs no development package of Boost, curl or OpenSSL.
include(CMakePackageConfigHelpers)
include(GNUInstallDirs)

set(headers ${CMAKE_INSTALL_INCLUDEDIR}/waybill)
set(package ${CMAKE_INSTALL_LIBDIR}/cmake/waybill)

add_library(client_package SHARED $<TARGET_OBJECTS:waybill_client> $<TARGET_OBJECTS:waybill_base>
                                  $<TARGET_OBJECTS:waybill_model> $<TARGET_OBJECTS:waybill_formats>)
target_link_libraries(client_package PRIVATE waybill_client)
target_compile_features(client_package INTERFACE cxx_std_23)
target_include_directories(client_package INTERFACE $<INSTALL_INTERFACE:${CMAKE_INSTALL_INCLUDEDIR}>
                                                    $<INSTALL_INTERFACE:${headers}>)
target_link_options(client_package INTERFACE -pthread)
if(WAYBILL_SANITIZE)
  target_link_options(client_package INTERFACE -fsanitize=address,undefined)
endif()
set_target_properties(client_package PROPERTIES
  OUTPUT_NAME waybill-client EXPORT_NAME client LINKER_LANGUAGE CXX
  VERSION ${PROJECT_VERSION} SOVERSION ${PROJECT_VERSION_MAJOR}.${PROJECT_VERSION_MINOR})

install(TARGETS client_package EXPORT waybill)
install(EXPORT waybill NAMESPACE waybill:: FILE waybillConfig.cmake DESTINATION ${package})
write_basic_package_version_file(waybillConfigVersion.cmake COMPATIBILITY SameMinorVersion)
install(FILES ${CMAKE_CURRENT_BINARY_DIR}/waybillConfigVersion.cmake DESTINATION ${package})

install(FILES client.hpp DESTINATION ${headers})
# The headers that client.hpp includes, directly or not.
function(waybill_install_headers directory)
  list(TRANSFORM ARGN REPLACE ".+" "${PROJECT_SOURCE_DIR}/${directory}/\\0.hpp")
  install(FILES ${ARGN} DESTINATION ${headers}/${directory})
endfunction()
waybill_install_headers(gateway/client address formatting gateway listener message sender)
waybill_install_headers(gateway/base enum_names fields result stream strings time)
waybill_install_headers(gateway/model field_names name_history smime_settings subject trading_config)
waybill_install_headers(gateway/interfaces http)
waybill_install_headers(protocols/formats formats)
