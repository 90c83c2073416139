file(GLOB policies CONFIGURE_DEPENDS baselines/*.cpp infill/*.cpp)
infill_add_library(packer ${policies} demand.cpp elastic.cpp gate/shares.cpp policy.cpp settings.cpp sizes.cpp)
target_link_libraries(infill_packer PUBLIC infill::profiler)
# A policy's decision calls many small functions. Without this flag, the compiler would not inline
# them in position-independent code.
target_compile_options(infill_packer PRIVATE -fno-semantic-interposition)
