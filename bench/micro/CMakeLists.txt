find_package(benchmark REQUIRED)

function(infill_add_benchmark name)
  add_executable(infill-${name}-benchmark ${name}_benchmark.cpp)
  target_link_libraries(infill-${name}-benchmark PRIVATE ${ARGN} infill_options benchmark::benchmark)
endfunction()

infill_add_benchmark(import infill::profiler)
if(INFILL_HAS_CUDA)
  infill_add_benchmark(card infill::probes)
  infill_add_benchmark(node infill::node test_driver)
  add_dependencies(infill-node-benchmark infill test_nvml)
endif()
if(TARGET allocation_count)
  # These two run on the test driver, and count allocations as the tests do.
  infill_add_benchmark(packer allocation_count infill::bench)
  infill_add_benchmark(runtime allocation_count)
endif()
