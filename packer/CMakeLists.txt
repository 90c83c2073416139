file(GLOB baselines CONFIGURE_DEPENDS baselines/*.cpp)
infill_add_library(packer
  ${baselines}
  demand.cpp
  elastic.cpp
  infill/batch_packer.cpp
  infill/deadlines.cpp
  infill/fair_queue.cpp
  infill/infill.cpp
  infill/ledger.cpp
  infill/pace.cpp
  infill/tolerance.cpp
  policy.cpp
  settings.cpp)
target_link_libraries(infill_packer PUBLIC infill::profiler PRIVATE Eigen3::Eigen)
# Unoptimised, Eigen is a hundred times slower.
set_source_files_properties(infill/pace.cpp PROPERTIES COMPILE_OPTIONS -O2)
# A policy's decision calls many small functions. Without this flag, the compiler would not inline
# them in position-independent code.
target_compile_options(infill_packer PRIVATE -fno-semantic-interposition)
