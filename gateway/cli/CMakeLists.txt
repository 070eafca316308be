# The program links every other module.
file(GLOB modules CONFIGURE_DEPENDS RELATIVE ${PROJECT_SOURCE_DIR} ${PROJECT_SOURCE_DIR}/db/CMakeLists.txt
     ${PROJECT_SOURCE_DIR}/gateway/*/CMakeLists.txt ${PROJECT_SOURCE_DIR}/protocols/*/CMakeLists.txt
     ${PROJECT_SOURCE_DIR}/transports/*/CMakeLists.txt)
list(TRANSFORM modules REPLACE "^(.*/)?([^/]+)/CMakeLists.txt$" "waybill_\\2")
list(REMOVE_ITEM modules waybill_cli)

add_executable(waybill)
waybill_sources(waybill ALONE parser.cpp)
target_link_libraries(waybill PRIVATE ${modules} Boost::json fmt::fmt spdlog::spdlog)
target_compile_definitions(waybill PRIVATE WAYBILL_VERSION="${PROJECT_VERSION}")
# So that whoever has built the program can install everything.
add_dependencies(waybill client_package)
install(TARGETS waybill)
