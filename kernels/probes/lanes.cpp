// These probes examine the device and its green contexts.

#include <deque>
#include <optional>

#include "kernels/launch/workload.hpp"
#include "kernels/probes/probes.hpp"
#include "runtime/sweep/stopwatch.hpp"

namespace infill::probes {
namespace {

std::int64_t free_memory() {
  std::size_t free = 0;
  std::size_t total = 0;
  INFILL_CU(cuMemGetInfo, &free, &total);
  return static_cast<std::int64_t>(free);
}

Json check_on_lane(const kernels::Recipe& builtin, const GreenLane& lane) {
  const kernels::Workload workload(builtin);
  workload.enqueue(lane.stream());
  INFILL_CU(cuStreamSynchronize, lane.stream());
  return {{"workload", builtin.name},
          {"wrong_values", workload.has_output() ? Json(workload.wrong_values()) : Json()}};
}

}  // namespace

void probe_device(const ProbeContext& context, const Report& report) {
  Json attributes = Json::object();
  for (int id = 1; id < CU_DEVICE_ATTRIBUTE_MAX; ++id) {
    int value = 0;
    const auto attribute = static_cast<CUdevice_attribute>(id);
    if (driver().cuDeviceGetAttribute(&value, attribute, context.device()) == CUDA_SUCCESS) {
      attributes[std::to_string(id)] = value;
    }
  }
  const auto [least, greatest] = priority_range();
  report({{"driver", driver().version},
          {"priorities", {least, greatest}},
          {"attributes", attributes}});

  for (const kernels::Recipe& builtin : ProbeContext::plain_workloads()) {
    const kernels::Workload workload(builtin);
    const KernelLaunch& kernel = workload.kernels().front();
    const Footprint footprint = footprint_of(kernel.function(), kernel.geometry());
    int blocks = 0;
    INFILL_CU(cuOccupancyMaxActiveBlocksPerMultiprocessor, &blocks, kernel.function(),
              static_cast<int>(footprint.block.count()), 0);
    report({{"workload", builtin.name},
            {"registers", footprint.registers},
            {"shared_bytes", footprint.shared_bytes},
            {"driver_blocks_per_sm", blocks},
            {"our_blocks_per_sm", occupancy(footprint, context.gpu()).blocks_per_sm}});
  }
}

void probe_splits(const ProbeContext& context, const Report& report) {
  const CUdevSmResource all = context.all_sms().sm;
  report({{"sms", all.smCount},
          {"minimum", all.minSmPartitionSize},
          {"step", all.smCoscheduledAlignment}});
  for (unsigned asked = 1; asked <= all.smCount; ++asked) {
    try {
      const Split split = context.split(asked, all.smCount);
      Json groups = Json::array();
      for (const CUdevResource& group : split.groups) groups.push_back(group.sm.smCount);
      report({{"asked", asked}, {"groups", groups}, {"remainder", split.remainder.sm.smCount}});
    } catch (const CudaError& refusal) {
      report({{"asked", asked}, {"refused", refusal.code()}});
    }
  }

  std::deque<GreenLane> lanes;
  for (const CUdevResource& group : context.split(8, 8).groups) {
    const std::int64_t before = free_memory();
    const Duration time = time_of([&] { lanes.emplace_back(context.device(), group); });
    report({{"lane", lanes.size()},
            {"create_us", Micros(time).count()},
            {"bytes", before - free_memory()}});
  }
}

void probe_sm_ids(const ProbeContext& context, const Report& report) {
  launch_kernel(context.survey_kernel(), context.stream());
  report({{"lane", "whole device"}, {"sm_ids", context.sms_seen(context.stream())}});
  for (const int asked : {16, context.gpu().sms / 2}) {
    Split split = context.split(static_cast<unsigned>(asked), 8);
    if (split.remainder.sm.smCount > 0) split.groups.push_back(split.remainder);
    for (const CUdevResource& group : split.groups) {
      const GreenLane lane(context.device(), group);
      launch_kernel(context.survey_kernel(), lane.stream());
      report({{"asked", asked},
              {"granted", group.sm.smCount},
              {"sm_ids", context.sms_seen(lane.stream())}});
    }
  }
}

void probe_green_kernels(const ProbeContext& context, const Report& report) {
  const GreenLane lane(context.device(), context.split(16, 1).groups.at(0));
  for (const kernels::Recipe& builtin : ProbeContext::plain_workloads())
    report(check_on_lane(builtin, lane));

  const OwnedEvent event = make_event();
  INFILL_CU(cuEventRecord, event.get(), context.stream());
  report({{"wait_for_primary_event", driver().cuStreamWaitEvent(lane.stream(), event.get(), 0)}});
  report({{"record_primary_event", driver().cuEventRecord(event.get(), lane.stream())}});
  INFILL_CU(cuStreamSynchronize, lane.stream());
}

void probe_green_libraries(const ProbeContext& context, const Report& report) {
  const GreenLane lane(context.device(), context.split(16, 1).groups.at(0));
  for (const char* name : {"sort", "scan", "reduce", "mlp"})
    report(check_on_lane(ProbeContext::workload(name), lane));
}

}  // namespace infill::probes
