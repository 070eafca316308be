cmake_minimum_required(VERSION 3.20)
project(quotes CXX)

find_package(waybill REQUIRED)

add_executable(initiator initiator.cpp)
target_link_libraries(initiator PRIVATE waybill::client)

add_executable(responder responder.cpp)
target_link_libraries(responder PRIVATE waybill::client)
