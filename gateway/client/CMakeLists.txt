find_package(ZLIB REQUIRED)
waybill_library(client USES interfaces curl formats LIBRARIES Boost::json Boost::url ZLIB::ZLIB)
include(${PROJECT_SOURCE_DIR}/deploy/cmake/client_package.cmake)
