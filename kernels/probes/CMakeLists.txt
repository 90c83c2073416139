infill_add_library(rig costs.cpp lane_proofs.cpp rig.cpp)
infill_add_fatbin(infill_rig probe_kernels.cu)
target_link_libraries(infill_rig PUBLIC infill::kernels PRIVATE fmt::fmt)

add_executable(infill-probe beside.cpp lanes.cpp main.cpp neighbours.cpp timings.cpp waiting_lines.cpp)
target_link_libraries(infill-probe PRIVATE infill::rig infill_options nlohmann_json::nlohmann_json)
