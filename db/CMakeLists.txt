pkg_check_modules(libpq REQUIRED IMPORTED_TARGET libpq)
waybill_library(db USES interfaces LIBRARIES PkgConfig::libpq Boost::json OpenSSL::Crypto fmt::fmt spdlog::spdlog)

# The migrations go into the binary, in order, as a list of string literals.
file(GLOB migrations CONFIGURE_DEPENDS migrations/*.sql)
set_property(DIRECTORY APPEND PROPERTY CMAKE_CONFIGURE_DEPENDS ${migrations})
set(literals "")
foreach(migration ${migrations})
  file(READ ${migration} sql)
  string(APPEND literals "R\"migration(${sql})migration\",\n")
endforeach()
file(CONFIGURE OUTPUT migrations.inc CONTENT "@literals@" @ONLY)
target_include_directories(waybill_db PRIVATE ${CMAKE_CURRENT_BINARY_DIR})
