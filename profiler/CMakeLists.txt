infill_add_library(profiler
  # The first five files use nlohmann/json. They stand together, so that a unity build compiles that
  # library only once.
  cards/device_file.cpp
  cupti/spool.cpp
  import/json_file.cpp
  profile/profile_file.cpp
  timeline.cpp

  cards/gpu_table.cpp
  cards/listed_cards.cpp
  cards/mig.cpp
  cards/rates.cpp
  import/load.cpp
  import/ncu_csv.cpp
  import/nsys_csv.cpp
  import/nsys_sqlite.cpp
  import/sweep_csv.cpp
  import/trace_event.cpp
  import/trace_events.cpp
  import/trace_products.cpp
  kernel_name.cpp
  occupancy.cpp
  profile/build_profile.cpp
  profile/control.cpp
  profile/merge.cpp
  profile/needs.cpp
  profile/profile_ops.cpp
  profile/requests.cpp
  recording.cpp
  scaling/curve.cpp
  scaling/geometry.cpp
  scaling/search.cpp
  scaling/kernel_kind.cpp
  scaling/scaling_model.cpp)
infill_embed(infill_profiler infill_cards_toml ${CMAKE_CURRENT_SOURCE_DIR}/cards/cards.toml)
target_link_libraries(infill_profiler
  PUBLIC infill::base PRIVATE nlohmann_json::nlohmann_json infill_rapidjson infill::toml)

if(INFILL_HAS_CUDA)
  infill_add_library(cupti
    cupti/api.cpp cupti/decode.cpp cupti/run_trace.cpp cupti/session.cpp cupti/spool_session.cpp)
  target_link_libraries(infill_cupti
    PUBLIC infill_cuda_headers infill_loader Threads::Threads
    PRIVATE nlohmann_json::nlohmann_json)
endif()

if(NOT INFILL_PROGRAM)
  return()
endif()

infill_add_library(fit fit.cpp)
target_link_libraries(infill_fit PRIVATE Eigen3::Eigen)

add_executable(infill-fit-scaling scaling/fit_scaling.cpp)
target_link_libraries(infill-fit-scaling
  PRIVATE infill::profiler infill::fit infill_options nlohmann_json::nlohmann_json)

if(INFILL_HAS_CUDA)
  add_library(infill_inject MODULE cupti/inject.cpp)
  target_link_libraries(infill_inject PRIVATE infill_cupti infill_options infill_guest)
endif()
