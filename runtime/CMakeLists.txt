# What needs no CUDA.
infill_add_library(dispatch
  dispatcher.cpp
  graph_cut.cpp
  kernel_launch.cpp
  lane_proof.cpp
  latencies.cpp
  memory_ledger.cpp
  profile_trust.cpp
  prometheus.cpp
  quantity.cpp
  request_demand.cpp
  request_log.cpp
  snapshot_json.cpp
  tenant_file.cpp
  tenant_rules.cpp
  time_alone.cpp
  usage_meter.cpp)
target_link_libraries(infill_dispatch
  PUBLIC infill::packer
  PRIVATE fmt::fmt infill_rapidjson nlohmann_json::nlohmann_json tomlplusplus::tomlplusplus)

if(INFILL_HAS_CUDA)
  find_package(PkgConfig REQUIRED)
  pkg_check_modules(httplib REQUIRED IMPORTED_TARGET GLOBAL cpp-httplib)

  infill_add_library(runtime
    c/bridge.cpp
    c/graphs.cpp
    c/memory.cpp
    c/requests.cpp
    c/schedulers.cpp
    core/all_schedulers.cpp
    core/gpu_claim.cpp
    core/lifetime.cpp
    core/membership.cpp
    core/reporting.cpp
    core/requests.cpp
    core/turn.cpp
    cuda/context.cpp
    cuda/cuda_device.cpp
    cuda/cuda_tenant.cpp
    cuda/cuda_work.cpp
    cuda/driver.cpp
    cuda/green.cpp
    cuda/handles.cpp
    cuda/heap.cpp
    cuda/knowledge.cpp
    cuda/work_catalog.cpp
    graph/nodes.cpp
    graph/plan.cpp
    graph/planning.cpp
    graph/rebuild.cpp
    graph/source.cpp
    memory.cpp
    metrics_server.cpp
    recorder.cpp
    scheduler.cpp
    tenant.cpp
    tenant_graphs.cpp
    ticket.cpp
    warm_up/closures.cpp
    warm_up/graphs.cpp
    warm_up/lane_trial.cpp
    warm_up/node_times.cpp
    warm_up/recording.cpp
    worker.cpp)
  target_link_libraries(infill_runtime
    PUBLIC infill::dispatch Threads::Threads
    PRIVATE infill::cupti fmt::fmt infill_cuda_headers PkgConfig::httplib)
endif()
