infill_add_library(bench
  arrivals.cpp
  calibrate.cpp
  card_monitor.cpp
  channel.cpp
  hosts.cpp
  lab.cpp
  limits.cpp
  load.cpp
  model_platform.cpp
  report.cpp
  scenario.cpp
  scenario_file.cpp
  search.cpp
  sm_use.cpp
  statistics.cpp
  study.cpp
  time_slices.cpp)
infill_embed_files(infill_bench builtin_scenarios ${CMAKE_CURRENT_SOURCE_DIR}/scenarios/*.toml)
target_link_libraries(infill_bench
  PUBLIC infill::catalog infill::model Threads::Threads
  PRIVATE ${CMAKE_DL_LIBS} fmt::fmt nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

if(INFILL_HAS_CUDA)
  target_sources(infill_bench PRIVATE
    card_calibration.cpp card_host.cpp card_platform.cpp card_profile.cpp card_recording.cpp
    card_stages.cpp)
  target_link_libraries(infill_bench PRIVATE infill::rig)
endif()

if(INFILL_TESTS)
  find_package(benchmark REQUIRED)
  add_executable(infill-import-benchmark speed/import_benchmark.cpp)
  target_link_libraries(infill-import-benchmark
    PRIVATE infill::profiler infill_options benchmark::benchmark fmt::fmt)
  if(INFILL_HAS_CUDA)
    add_executable(infill-card-benchmark speed/card_benchmark.cpp)
    target_link_libraries(infill-card-benchmark
      PRIVATE infill::rig infill_options benchmark::benchmark)
  endif()
endif()
