# These tests compile the .cu files for the CPU, so that ThreadSanitizer can check them for races.
infill_add_test(thread_tests LABEL threads grid.cpp probe_kernels_test.cpp workloads_test.cpp)
target_link_libraries(thread_tests PRIVATE infill::catalog)
target_compile_options(thread_tests PRIVATE -Wno-unknown-pragmas)
# The build says whether ThreadSanitizer is on, since GCC and clang have no macro for it in common.
string(COMPARE EQUAL "${INFILL_SANITIZE}" thread finds_races)
target_compile_definitions(thread_tests PRIVATE INFILL_THREAD_SANITIZER=${finds_races})
# The two test files define different macros for the code that they include.
set_target_properties(thread_tests PROPERTIES UNITY_BUILD OFF)
