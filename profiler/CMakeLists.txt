# This is a library of its own, so that the one that `infill record` injects needs no other.
infill_add_library(loader shared_library.cpp)
target_link_libraries(infill_loader PUBLIC ${CMAKE_DL_LIBS})
target_compile_definitions(infill_loader PRIVATE INFILL_CUDA_ROOT="${INFILL_CUDA_ROOT}")

infill_add_library(profiler
  build_profile.cpp
  control.cpp
  gpu_table.cpp
  import/csv.cpp
  import/input_file.cpp
  import/json_cursor.cpp
  import/json_file.cpp
  import/load.cpp
  import/ncu_csv.cpp
  import/nsys_csv.cpp
  import/nsys_sqlite.cpp
  import/sqlite.cpp
  import/sweep_csv.cpp
  import/tool_units.cpp
  import/trace_event.cpp
  import/trace_events.cpp
  kernel_kind.cpp
  merge.cpp
  occupancy.cpp
  output_file.cpp
  profile_file.cpp
  profile_ops.cpp
  recording.cpp
  requests.cpp
  scaling.cpp
  scaling_model.cpp
  spool.cpp
  subprocess.cpp
  text.cpp
  timeline.cpp)
target_link_libraries(infill_profiler
  PUBLIC infill_loader
  PRIVATE fmt::fmt nlohmann_json::nlohmann_json infill_rapidjson SQLite::SQLite3 ZLIB::ZLIB)

add_executable(infill-fit-scaling tools/fit_scaling.cpp)
target_link_libraries(infill-fit-scaling
  PRIVATE infill::profiler infill_options Eigen3::Eigen fmt::fmt nlohmann_json::nlohmann_json)

if(INFILL_HAS_CUDA)
  infill_add_library(cupti
    cupti/api.cpp cupti/decode.cpp cupti/run_trace.cpp cupti/session.cpp cupti/spool_session.cpp)
  target_link_libraries(infill_cupti
    PUBLIC infill_cuda_headers infill_loader Threads::Threads
    PRIVATE infill_rapidjson)

  add_library(infill_inject MODULE cupti/inject.cpp)
  target_link_libraries(infill_inject PRIVATE infill_cupti infill_options infill_guest)
endif()
