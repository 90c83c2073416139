# This is the program that INFILL_POLICIES would give, with the example's policy in it.
add_executable(infill-shortest-first extending/shortest_first.cpp)
target_link_libraries(infill-shortest-first PRIVATE infill_commands)

if(NOT INFILL_HAS_CUDA)
  return()
endif()

foreach(example two-tenants thrust-memory)
  string(REPLACE - _ source ${example}.cu)
  add_executable(infill-${example} ${source})
  target_link_libraries(infill-${example} PRIVATE infill::runtime)
  add_test(NAME Gpu.Example.${example} COMMAND infill-${example})
  set_tests_properties(Gpu.Example.${example} PROPERTIES LABELS gpu SKIP_RETURN_CODE 3)
endforeach()

add_executable(infill-two-tenants-c c/add.cu c/two_tenants.c)
target_link_libraries(infill-two-tenants-c PRIVATE infill::infill infill_cuda_headers)
target_compile_options(infill-two-tenants-c PRIVATE
  "$<$<COMPILE_LANGUAGE:C>:-std=c99;-Wall;-Wextra;-Wpedantic;-Werror>")
add_test(NAME Gpu.Example.two-tenants-c COMMAND infill-two-tenants-c)
set_tests_properties(Gpu.Example.two-tenants-c PROPERTIES LABELS gpu SKIP_RETURN_CODE 3)
