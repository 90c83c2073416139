#include "kernels/probes/lane_proofs.hpp"

#include <algorithm>
#include <cmath>

#include <fmt/format.h>

#include "kernels/launch/workload.hpp"
#include "kernels/libraries/linear_stack.hpp"
#include "kernels/probes/probe_context.hpp"

namespace infill::probes {
namespace {

// Work that falls back to the whole device would pass the checks there, and prove nothing.
void require_no_fallback(const Tenant& tenant) {
  const LaneStats lane = tenant.stats().lane;
  if (!lane.fallback_reason.empty()) throw Error(lane.fallback_reason);
  if (lane.sms_granted == 0) throw Error("the tenant was given no lane");
}

// Adds a tenant with a lane of an eighth of the SMs, and throws if it gets no lane.
Tenant tenant_on_a_lane(Scheduler& scheduler) {
  Tenant tenant = scheduler.add_tenant({.sms = std::max(1, scheduler.gpu().sms / 8)});
  require_no_fallback(tenant);
  return tenant;
}

// Runs a built-in workload, and throws unless all of it ran on the lane and its results are right.
void check_workload(Tenant& tenant, std::string_view name) {
  const kernels::Workload workload(kernels::find_builtin(name));
  workload.submit(tenant).wait();
  if (const LaneStats lane = tenant.stats().lane; lane.narrow_segments != lane.segments) {
    throw Error(fmt::format("builtin:{} did not run on its lane", name));
  }
  if (const std::size_t wrong = workload.wrong_values(); wrong > 0) {
    throw Error(fmt::format("{} of builtin:{}'s values differ from the CPU's", wrong, name));
  }
}

// Compares cuBLAS's results with a tolerance, because cuBLAS may choose other kernels for fewer
// SMs, and those round differently.
bool close_to(const std::vector<float>& values, const std::vector<float>& expected) {
  const float scale = std::ranges::max(expected);
  return std::ranges::equal(values, expected,
                            [&](float a, float b) { return std::abs(a - b) <= 1e-3F * scale; });
}

}  // namespace

std::string prove_kernel_lanes(int ordinal) {
  const ProbeContext probe(ordinal);
  Scheduler scheduler({.gpu = ordinal, .green_lanes = GreenLanes::all});
  std::set<unsigned> used;
  int granted = 0;
  for (int lane = 0; lane < 2; ++lane) {
    Tenant tenant = tenant_on_a_lane(scheduler);
    granted = tenant.stats().lane.sms_granted;
    tenant.submit(probe.survey_kernel()).wait();
    const std::set<unsigned> seen = probe.sms_seen(probe.stream());
    if (std::ssize(seen) > granted) {
      throw Error(fmt::format("a lane of {} SMs ran blocks on {}", granted, seen.size()));
    }
    for (const unsigned sm : seen) {
      if (!used.insert(sm).second) throw Error(fmt::format("two lanes both used SM {}", sm));
    }
    check_workload(tenant, "heat-tiny");
  }
  return fmt::format("two lanes of {} SMs kept apart, and their kernels matched the CPU", granted);
}

std::string prove_library_lanes(int ordinal) {
  const ProbeContext probe(ordinal);
  Scheduler scheduler({.gpu = ordinal, .green_lanes = GreenLanes::all});
  Tenant tenant = tenant_on_a_lane(scheduler);
  const kernels::LinearStack model;
  const Graph graph = model.capture(tenant);
  require_no_fallback(tenant);
  if (model.run(tenant, graph, 1) != model.run_alone(1)) {
    throw Error("a cuBLAS graph gave other results on a lane than alone");
  }
  tenant
      .submit(tenant.capture([&](Stream stream) { launch_kernel(probe.survey_kernel(), stream); }))
      .wait();
  if (std::ssize(probe.sms_seen(probe.stream())) > tenant.stats().lane.sms_granted) {
    throw Error("a graph that was rebuilt for a lane did not keep to it");
  }
  // Run the model without a graph too, so that cuBLAS itself sees the green context's stream.
  if (!close_to(model.run(tenant, 1), model.run_alone(1))) {
    throw Error("cuBLAS gave other results on a green stream than alone");
  }
  Tenant other = tenant_on_a_lane(scheduler);
  check_workload(other, "scan-small");
  return "Thrust, cuBLAS and rebuilt graphs ran on a lane, and matched their runs alone";
}

}  // namespace infill::probes
