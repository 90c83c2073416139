target_sources(host_tests PRIVATE
  load_test.cpp
  report_test.cpp
  scenario_test.cpp
  study_test.cpp
  time_slices_test.cpp
  traffic_test.cpp)

if(INFILL_HAS_CUDA)
  target_sources(driver_tests PRIVATE card_platform_test.cpp)
endif()
