cmake_minimum_required(VERSION 3.25)
project(waybill VERSION 0.1.0 LANGUAGES C CXX)

option(WAYBILL_TESTS "Build the unit tests" OFF)
option(WAYBILL_SANITIZE "Build with AddressSanitizer and UndefinedBehaviorSanitizer" OFF)
option(WAYBILL_TSAN "Build with ThreadSanitizer" OFF)
option(WAYBILL_WERROR "Treat warnings as errors" OFF)

include(deploy/cmake/toolchain.cmake)
include(deploy/cmake/modules.cmake)

find_package(Threads REQUIRED)
find_package(PkgConfig REQUIRED)
find_package(OpenSSL 3 REQUIRED)
find_package(Boost 1.81 CONFIG REQUIRED COMPONENTS json url)
find_package(fmt REQUIRED)
find_package(spdlog REQUIRED)

waybill_add_modules(gateway/* protocols/* transports/* db tests/bench)
include(deploy/cmake/install.cmake)

if(WAYBILL_TESTS)
  enable_testing()
  find_package(GTest REQUIRED)
  find_package(rapidcheck REQUIRED)
  waybill_add_modules(tests/fuzz tests/unit/* tests/integration)
endif()
