#include "profiler/recording.hpp"

#include <fnmatch.h>

#include <algorithm>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/occupancy.hpp"

namespace infill {
namespace {

// Returns whether the times and the device are possible. CUPTI gives a start and an end of 0 to
// work that it could not time.
bool has_usable_times(const Activity& activity) {
  constexpr Duration furthest(4'000'000'000'000'000'000);  // Differences still fit in 63 bits.
  const auto [start, end] = activity.time;
  return start >= -furthest && end <= furthest && end >= start &&
         end - start <= std::chrono::hours(1) && (start != Duration{} || end != Duration{}) &&
         activity.device >= 0;
}

}  // namespace

void Recording::count_record() {
  if (++records_ <= max_records && kernels_.size() <= max_kernels) return;
  throw InputError(fmt::format(
      "it has more than the limit of {} records, or of {} different kernels. Record a shorter run",
      max_records, max_kernels));
}

std::optional<std::uint32_t> Recording::add_kernel(std::string_view name,
                                                   const Footprint& footprint, Activity activity) {
  count_record();
  if (!is_plausible(footprint) || !has_usable_times(activity)) {
    ++unusable;
    return std::nullopt;
  }
  auto named = index_.find(name);
  if (named == index_.end()) named = index_.try_emplace(std::string(name)).first;
  auto& shapes = named->second;
  auto shape = shapes.find(footprint);
  if (shape == shapes.end()) {
    std::string plain =
        shapes.empty() ? demangle(named->first) : kernels_[shapes.begin()->second].name;
    shape = shapes.emplace(footprint, static_cast<std::uint32_t>(kernels_.size())).first;
    kernels_.push_back({std::move(plain), footprint});
  }
  activity.kind = StepKind::kernel;
  activity.kernel = shape->second;
  activities.push_back(activity);
  return activity.kernel;
}

void Recording::add_transfer(const Activity& activity) {
  count_record();
  if (has_usable_times(activity)) {
    activities.push_back(activity);
  } else {
    ++unusable;
  }
}

void Recording::add_call(std::string_view name, const HostCall& call) {
  count_record();
  calls.push_back(call);
  if (name.find("GraphLaunch") != std::string_view::npos)
    graph_launches.push_back(call.correlation);
}

void Recording::add_range(std::string_view name, const HostRange& range, bool by_user) {
  constexpr std::size_t names_shown = 8;
  if (name.starts_with("ProfilerStep#")) {
    count_record();
    steps.push_back(range);
  }
  if (range_pattern_.empty()) return;
  if (name == range_pattern_ ||
      ::fnmatch(range_pattern_.c_str(), std::string(name).c_str(), 0) == 0) {
    count_record();
    ranges.push_back(range);
  } else if (by_user && some_range_names.size() < names_shown) {
    some_range_names.insert(printable(name, 60));
  }
}

void Recording::add_measured_kernel(std::string_view name, const Footprint& footprint, int device,
                                    Measurement measurement) {
  is_timeline = false;
  const Duration start = activities.empty() ? Duration{} : activities.back().time.end;
  const Activity activity{.device = narrow_or_invalid<std::int16_t>(device),
                          .time = {start, start + measurement.duration}};
  const auto kernel = add_kernel(name, footprint, activity);
  const bool has_measurements =
      measurement.counters != Counters{} || !measurement.scaling.points.empty();
  if (!kernel || !has_measurements) return;
  measurement.kernel = *kernel;
  measurements.push_back(std::move(measurement));
}

void Recording::finish() {
  std::ranges::sort(calls, {},
                    [](const HostCall& call) { return std::pair(call.correlation, call.start); });
  // One launch can be recorded twice: as the runtime's call and as the driver's.
  std::ranges::sort(graph_launches);
  graph_launches.erase(std::ranges::unique(graph_launches).begin(), graph_launches.end());
}

StepKind copy_kind(std::string_view label) {
  const auto contains = [&](std::string_view words) {
    return label.find(words) != std::string_view::npos;
  };
  if (contains("HtoD") || contains("Host-to-Device")) return StepKind::upload;
  return contains("DtoH") || contains("Device-to-Host") ? StepKind::download
                                                        : StepKind::device_copy;
}

int choose_device(const Recording& recording, std::optional<int> wanted,
                  std::vector<std::string>& warnings) {
  std::map<int, Micros> busy;
  for (const Activity& activity : recording.activities) {
    if (activity.kind == StepKind::kernel) {
      busy[activity.device] += activity.time.end - activity.time.start;
    }
  }
  if (busy.empty() && !recording.graph_launches.empty()) {
    throw InputError(
        fmt::format("it has {} graph launches, but none of the kernels inside them. {}",
                    recording.graph_launches.size(), graph_remedy));
  }
  if (busy.empty()) {
    throw InputError(
        recording.unusable > 0
            ? fmt::format("none of its {} GPU records is a kernel with usable times and a launch "
                          "shape. Record again, with `infill record` or a current profiler",
                          recording.unusable)
            : "it holds no kernels. Record again with CUDA activity on: `infill record`, `nsys "
              "profile -t cuda`, or "
              "torch.profiler.profile(activities=[ProfilerActivity.CPU, ProfilerActivity.CUDA])");
  }

  std::vector<int> ids;
  ids.reserve(busy.size());
  for (const auto& [id, time] : busy) ids.push_back(id);
  if (wanted) {
    if (busy.contains(*wanted)) return *wanted;
    throw InputError(fmt::format("no kernel ran on its device {}. Give --gpu one of: {}", *wanted,
                                 fmt::join(ids, ", ")));
  }
  const int busiest = *std::ranges::max_element(ids, {}, [&](int id) { return busy[id]; });
  if (ids.size() > 1) {
    warnings.push_back(
        fmt::format("kernels ran on devices {}; this is the busiest, {} (choose with --gpu)",
                    fmt::join(ids, ", "), busiest));
  }
  return busiest;
}

}  // namespace infill
