waybill_unit_tests(client USES client)

# The private process of tests/e2e/test_client_library.py.
add_executable(private_process ${PROJECT_SOURCE_DIR}/tests/e2e/programs/private_process.cpp)
target_link_libraries(private_process PRIVATE waybill_client)
