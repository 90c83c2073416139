#pragma once

#include <filesystem>
#include <string>
#include <string_view>
#include <vector>

#include "base/intervals.hpp"
#include "base/output/output_file.hpp"
#include "profiler/recording.hpp"

namespace infill {

/// Writes a timeline that Perfetto opens, in the Chrome trace format.
class TimelineWriter {
 public:
  struct Slice {
    std::string_view name;
    Interval time;
  };

  explicit TimelineWriter(const std::filesystem::path& path, const OutputRule& rule = {});

  /// Begins a group of tracks, such as a device or a policy.
  void add_group(std::string_view name);

  /// Adds a track to the current group. Perfetto drops a slice that partly overlaps another on its
  /// track, so overlapping slices go to further tracks of the same name.
  void add_track(std::string_view name, std::vector<Slice> slices);

  /// Ends the timeline and moves the file into place.
  void commit();

 private:
  void write_event(const std::string& event);

  OutputFile file_;
  int group_ = 0;
  int track_ = 0;
  bool empty_ = true;
};

/// Adds one device of a recording as a group, with a track for each stream.
void add_recording(TimelineWriter& timeline, std::string_view name, const Recording& recording,
                   int device);

}  // namespace infill
