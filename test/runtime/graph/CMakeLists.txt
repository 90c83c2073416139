target_sources(runtime_tests PRIVATE
  closure_warm_up_test.cpp
  given_profile_test.cpp
  graph_test.cpp
  graph_warm_up_test.cpp
  rebuild_test.cpp
  savings_test.cpp)

# The runtime's tests use the stand-in for CUPTI, whether or not a real one is installed.
add_library(use_test_cupti OBJECT ../../support/test_cupti.cpp)
target_link_libraries(use_test_cupti PRIVATE infill::cupti infill_options)
target_compile_definitions(use_test_cupti PRIVATE TEST_CUPTI_PATH="$<TARGET_SONAME_FILE:test_cupti>")
target_link_libraries(runtime_tests PRIVATE use_test_cupti infill::cupti)
add_dependencies(runtime_tests test_cupti)

# This one replaces the clock, which a sanitizer would clash with.
if(NOT INFILL_SANITIZE)
  infill_add_test(lone_tenant_tests LABEL runtime lone_tenant_test.cpp)
  target_link_libraries(lone_tenant_tests PRIVATE test_driver use_test_cupti infill::cupti infill::rig)
  set_target_properties(lone_tenant_tests PROPERTIES ENABLE_EXPORTS ON)
  add_dependencies(lone_tenant_tests test_cupti)
endif()

# The same stand-in, posing as the CUPTI of CUDA 12.5.
add_stand_in(test_cupti_12 cupti 12 ../../driver/cupti.cpp)
target_compile_definitions(test_cupti_12 PRIVATE TEST_CUPTI_12)
target_link_libraries(test_cupti_12 PRIVATE test_driver)
set_target_properties(test_cupti_12 PROPERTIES LIBRARY_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test-cupti-12)

add_executable(warmed_program warmed_program.cpp)
target_link_libraries(warmed_program PRIVATE test_driver infill::runtime infill_options)
set_target_properties(warmed_program PROPERTIES RUNTIME_OUTPUT_DIRECTORY ${PROJECT_BINARY_DIR}/test)
