if(INFILL_HAS_CUDA)
  infill_add_test_program(recorded_program recorded_program.cpp)
  target_link_libraries(recorded_program PRIVATE infill::probes infill_options)
endif()
