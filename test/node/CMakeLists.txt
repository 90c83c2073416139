target_sources(host_tests PRIVATE table_test.cpp)

if(INFILL_HAS_CUDA)
  infill_add_test_program(busy_program busy_program.cpp)
  target_link_libraries(busy_program PRIVATE test_driver)
endif()
