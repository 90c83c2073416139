if(INFILL_HAS_CUDA)
  infill_add_test_program(documented_names documented_names.cpp)
  target_link_libraries(documented_names PRIVATE infill::infill test_driver)

  add_library(add_kernel SHARED add_kernel.cpp)
  set_target_properties(add_kernel PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-driver)
  target_link_libraries(add_kernel PRIVATE test_runtime)
endif()
