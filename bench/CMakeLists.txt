infill_add_library(bench
  card/calibrate.cpp
  card/monitor.cpp
  hosts/channel.cpp
  hosts/hosts.cpp
  platform/gated_process.cpp
  platform/gated_processes.cpp
  platform/model_platform.cpp
  platform/time_slices.cpp
  scenario/mixes.cpp
  scenario/scenario.cpp
  scenario/scenario_file.cpp
  scenario/timeline.cpp
  scenario/workload_names.cpp
  study/chart_window.cpp
  study/comparison.cpp
  study/kernel_sizes.cpp
  study/latency_counts.cpp
  study/limits.cpp
  study/load.cpp
  study/report.cpp
  study/runner.cpp
  study/search.cpp
  study/sm_use.cpp
  study/statistics.cpp
  study/study.cpp
  traffic/arrivals.cpp
  traffic/columns.cpp
  traffic/traffic.cpp
  traffic/traffic_file.cpp
  traffic/windows.cpp)
infill_embed_files(infill_bench builtin_scenarios
  ${CMAKE_CURRENT_SOURCE_DIR}/scenario/builtin/*.toml)
target_link_libraries(infill_bench
  PUBLIC infill::catalog infill::model Threads::Threads
  PRIVATE nlohmann_json::nlohmann_json infill::dates infill::fit infill::replies infill::toml infill_rapidjson)

# The card library holds the commands' code that needs CUDA. In a build without a toolkit, it holds
# stubs that report that CUDA is missing.
if(INFILL_HAS_CUDA)
  infill_add_library(card
    card/executors.cpp
    card/machine_cuda.cpp
    card/measure.cpp
    card/platform.cpp
    card/profile.cpp
    card/recording.cpp
    hosts/builtin_host.cpp)
  target_link_libraries(infill_card PRIVATE infill::cupti infill::probes nlohmann_json::nlohmann_json)
else()
  infill_add_library(card card/machine_no_cuda.cpp)
endif()
target_link_libraries(infill_card PUBLIC infill::bench)
