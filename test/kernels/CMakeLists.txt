target_sources(host_tests PRIVATE estimate_test.cpp suite_test.cpp)
add_subdirectory(threads)

if(NOT INFILL_HAS_CUDA)
  return()
endif()

# The shipped plugin holds the real CUDA runtime. On the test driver, workloads load this copy,
# which links the same object to the stand-in.
set(thrust_object ${PROJECT_BINARY_DIR}/kernels/thrust_plugin.o)
add_library(infill_test_thrust SHARED lazy_thrust.cpp ${thrust_object})
set_source_files_properties(${thrust_object} PROPERTIES GENERATED ON)
add_dependencies(infill_test_thrust infill_thrust)
set_target_properties(infill_test_thrust PROPERTIES
  LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-driver)
target_link_libraries(infill_test_thrust PUBLIC test_runtime PRIVATE infill_options)
add_dependencies(test-gpu infill_test_thrust)

infill_add_test(kernel_tests
  builtin_profiles_test.cpp ptxas_report.cpp thrust_launches.cpp workload_test.cpp)
target_link_libraries(kernel_tests PRIVATE infill_test_thrust infill::probes)
add_dependencies(kernel_tests test_cublas)
target_compile_definitions(kernel_tests PRIVATE
  PTXAS_REPORTS="${PROJECT_BINARY_DIR}/kernels" PROFILE_FOLDER="${PROJECT_SOURCE_DIR}/kernels/profiles")
