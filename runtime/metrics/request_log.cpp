#include "runtime/metrics/request_log.hpp"

#include <algorithm>
#include <map>
#include <span>

#include "profiler/timeline.hpp"

namespace infill {

std::span<RequestLog::Entry> RequestLog::read(std::size_t& next, std::size_t end,
                                              std::span<Entry> buffer) const noexcept {
  next = std::max(next, added_ - std::min(added_, entries_.size()));
  std::size_t count = 0;
  while (next < end && count < buffer.size()) buffer[count++] = entries_[next++ % entries_.size()];
  return buffer.first(count);
}

void RequestLog::write_timeline(const std::filesystem::path& path) const {
  const auto entries = std::span(entries_).first(std::min(added_, entries_.size()));
  Duration origin = Duration::max();
  for (const Entry& entry : entries) origin = std::min(origin, entry.submitted);

  struct Tracks {
    std::vector<TimelineWriter::Slice> queued;
    std::vector<TimelineWriter::Slice> running;
  };
  std::map<std::string_view, Tracks> tenants;
  for (const auto& [tenant, outcome, submitted, started, finished] : entries) {
    Tracks& tracks = tenants[*tenant];
    tracks.queued.push_back(
        {started ? "queued" : outcome, {submitted - origin, started.value_or(finished) - origin}});
    if (started) tracks.running.push_back({outcome, {*started - origin, finished - origin}});
  }

  TimelineWriter timeline(path);
  for (auto& [name, tracks] : tenants) {
    timeline.add_group(name);
    timeline.add_track("running", std::move(tracks.running));
    timeline.add_track("queued", std::move(tracks.queued));
  }
  timeline.commit();
}

}  // namespace infill
