# The .cu files as the host's compiler reads them. Under ThreadSanitizer, that checks them for races.
infill_add_test(thread_tests LABEL threads grid.cpp probe_kernels_test.cpp workloads_test.cpp)
target_link_libraries(thread_tests PRIVATE infill::catalog)
target_compile_options(thread_tests PRIVATE -Wno-unknown-pragmas)
# The two test files define __shared__ differently.
set_target_properties(thread_tests PROPERTIES UNITY_BUILD OFF)
