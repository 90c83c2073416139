infill_add_library(fleet
  clock.cpp
  gpu_counts.cpp
  logs/dcgm.cpp
  logs/log_reader.cpp
  logs/nvidia_smi.cpp
  logs/prometheus.cpp
  occupancy_timeline.cpp
  usage_counter.cpp)
target_link_libraries(infill_fleet
  PUBLIC infill::base infill::dates PRIVATE infill_rapidjson nlohmann_json::nlohmann_json)
