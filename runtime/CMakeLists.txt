# The dispatch library holds the parts that need no CUDA, so the simulator in model/ can use it too.
infill_add_library(dispatch
  config/tenant_file.cpp
  config/tenant_rules.cpp
  dispatch/closure_kinds.cpp
  dispatch/dispatcher.cpp
  dispatch/estimates_by_size.cpp
  dispatch/graph_cut.cpp
  dispatch/kernel_ranges.cpp
  dispatch/lane_proof.cpp
  dispatch/parameter_types.cpp
  dispatch/profile_trust.cpp
  dispatch/request_demand.cpp
  dispatch/stopping.cpp
  dispatch/time_alone.cpp
  dispatch/usage_meter.cpp
  dispatch/work_estimate.cpp
  memory/ledger.cpp
  metrics/latencies.cpp
  metrics/prometheus.cpp
  metrics/request_log.cpp
  metrics/snapshot_json.cpp)
target_link_libraries(infill_dispatch
  PUBLIC infill::packer
  PRIVATE nlohmann_json::nlohmann_json infill::toml)

# The daemon of node/ serves its metrics with this too.
infill_add_library(http metrics/http_server.cpp)
target_link_libraries(infill_http PRIVATE infill::base infill_microhttpd)

if(NOT INFILL_HAS_CUDA)
  return()
endif()

infill_add_library(runtime
  api/range_lengths.cpp
  api/recorder.cpp
  api/scheduler.cpp
  api/tenant.cpp
  api/tenant_graphs.cpp
  api/ticket.cpp
  c/bridge.cpp
  c/front_ends.cpp
  c/graphs.cpp
  c/memory.cpp
  c/requests.cpp
  c/schedulers.cpp
  cuda/context.cpp
  cuda/cuda_device.cpp
  cuda/cuda_tenant.cpp
  cuda/cuda_work.cpp
  cuda/driver.cpp
  cuda/function_table.cpp
  cuda/green.cpp
  cuda/handles.cpp
  cuda/host_driver.cpp
  cuda/resolved_kernel.cpp
  cuda/stager.cpp
  cuda/start_events.cpp
  cuda/work_catalog.cpp
  graph/nodes.cpp
  graph/plan.cpp
  graph/planning.cpp
  graph/rebuild.cpp
  graph/recutting.cpp
  graph/source.cpp
  memory/device_heap.cpp
  memory/heap.cpp
  memory/memory.cpp
  memory/pinned_pool.cpp
  metrics/server.cpp
  scheduler/all_schedulers.cpp
  scheduler/calls.cpp
  scheduler/departures.cpp
  scheduler/gpu_claim.cpp
  scheduler/lanes.cpp
  scheduler/lifetime.cpp
  scheduler/lock.cpp
  scheduler/membership.cpp
  scheduler/message_log.cpp
  scheduler/reporting.cpp
  scheduler/requests.cpp
  scheduler/turn.cpp
  sweep/graph_sweep.cpp
  sweep/kernel_sweep.cpp
  sweep/lanes.cpp
  threads/pinning.cpp
  threads/spinning.cpp
  threads/worker.cpp
  warm_up/closures.cpp
  warm_up/graphs.cpp
  warm_up/kernels.cpp
  warm_up/lane_trial.cpp
  warm_up/node_times.cpp
  warm_up/recording.cpp)
target_link_libraries(infill_runtime
  PUBLIC infill::dispatch Threads::Threads
  PRIVATE infill::cupti infill::http infill_cuda_headers)
