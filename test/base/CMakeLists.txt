if(INFILL_HAS_CUDA)
  target_sources(driver_tests PRIVATE shared_library_test.cpp)
endif()
