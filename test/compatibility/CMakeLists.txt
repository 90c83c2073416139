if(INFILL_HAS_CUDA)
  infill_add_test_program(documented_names documented_names.cpp)
  target_link_libraries(documented_names PRIVATE infill::infill test_driver)
endif()
