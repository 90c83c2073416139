# Linking this makes a program use the stand-in for CUPTI, whether or not a real one is installed.
add_library(use_test_cupti OBJECT test_cupti.cpp)
target_link_libraries(use_test_cupti PUBLIC infill::cupti PRIVATE infill_options)
target_compile_definitions(use_test_cupti PRIVATE TEST_CUPTI_PATH="$<TARGET_SONAME_FILE:test_cupti>")
add_dependencies(use_test_cupti test_cupti)

# This counts allocations with an operator new of its own, which a sanitizer would clash with.
if(NOT INFILL_SANITIZE)
  add_library(allocation_count OBJECT allocation_count.cpp)
  target_link_libraries(allocation_count PUBLIC test_driver infill::runtime)
endif()
