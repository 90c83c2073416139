target_sources(host_tests PRIVATE
  ring_test.cpp
  input/csv_test.cpp
  input/json_cursor_test.cpp
  text_test.cpp
  units_test.cpp)

if(INFILL_HAS_CUDA)
  target_sources(driver_tests PRIVATE process/shared_library_test.cpp)
endif()
