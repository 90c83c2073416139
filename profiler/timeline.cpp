#include "profiler/timeline.hpp"

#include <algorithm>
#include <map>

#include <fmt/format.h>

#include "base/json.hpp"
#include "profiler/kernel_name.hpp"

namespace infill {
namespace {

const char* transfer_name(StepKind kind) {
  switch (kind) {
    case StepKind::upload: return "copy to device";
    case StepKind::download: return "copy to host";
    case StepKind::memset: return "memset";
    default: return "copy on device";
  }
}

}  // namespace

TimelineWriter::TimelineWriter(const std::filesystem::path& path, const OutputRule& rule)
    : file_(path, OutputKind::timeline, rule) {
  file_.write(R"({"format":1,"displayTimeUnit":"ns","traceEvents":[)");
}

void TimelineWriter::write_event(const std::string& event) {
  file_.write(std::exchange(empty_, false) ? "\n" : ",\n");
  file_.write(event);
}

void TimelineWriter::add_group(std::string_view name) {
  write_event(compact_json(
      {{"ph", "M"}, {"name", "process_name"}, {"pid", ++group_}, {"args", {{"name", name}}}}));
}

void TimelineWriter::add_track(std::string_view name, std::vector<Slice> slices) {
  std::ranges::stable_sort(slices, {}, [](const Slice& slice) { return slice.time.start; });
  Json event = {{"ph", "X"}, {"pid", group_}};  // The slices reuse it, since there may be millions.
  std::multimap<Duration, int> free_from;  // Maps the end of a track's last slice to the track.
  for (const auto& [label, time] : slices) {
    int track = 0;
    if (!free_from.empty() && free_from.begin()->first <= time.start) {
      track = free_from.extract(free_from.begin()).mapped();
    } else {
      track = ++track_;
      write_event(compact_json({{"ph", "M"},
                                {"name", "thread_name"},
                                {"pid", group_},
                                {"tid", track},
                                {"args", {{"name", name}}}}));
    }
    free_from.emplace(time.end, track);
    event["name"] = label;
    event["tid"] = track;
    event["ts"] = Micros(time.start).count();
    event["dur"] = Micros(time.end - time.start).count();
    write_event(compact_json(event));
  }
}

void TimelineWriter::commit() {
  file_.write("\n]}\n");
  file_.commit();
}

void add_recording(TimelineWriter& timeline, std::string_view name, const Recording& recording,
                   int device) {
  std::vector<std::string> names;
  for (const KernelKey& kernel : recording.kernels()) names.push_back(short_name(kernel.name));
  // Times since the epoch have too many digits for a double to keep their nanoseconds.
  Duration origin = Duration::max();
  for (const Activity& activity : recording.activities) {
    if (activity.device == device) origin = std::min(origin, activity.time.start);
  }

  std::map<std::int64_t, std::vector<TimelineWriter::Slice>> streams;
  for (const Activity& activity : recording.activities) {
    if (activity.device != device) continue;
    const std::string_view label = activity.kind == StepKind::kernel
                                       ? std::string_view(names[activity.kernel])
                                       : transfer_name(activity.kind);
    streams[activity.stream].push_back(
        {label, {activity.time.start - origin, activity.time.end - origin}});
  }
  timeline.add_group(name);
  for (auto& [stream, slices] : streams) {
    timeline.add_track(fmt::format("stream {}", stream), std::move(slices));
  }
}

}  // namespace infill
