#pragma once

#include <cstdint>
#include <filesystem>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include <infill/footprint.hpp>
#include <infill/gpu.hpp>
#include <infill/scaling.hpp>
#include <infill/units.hpp>

namespace infill {

/// How busy a kernel keeps the card, as parts of its peak rates, where that is known.
struct Counters {
  std::optional<double> dram{};
  std::optional<double> sm{};  ///< Its busiest part.
  std::optional<double> l2{};
  // The rest are of the SMs on which it has blocks.
  std::optional<double> l1{};
  std::optional<double> issue{};
  std::optional<double> fma{};
  std::optional<double> fp64{};

  friend bool operator==(const Counters&, const Counters&) = default;
};

/// All the launches that share a name and a footprint.
struct KernelProfile {
  std::string name;  ///< Demangled.
  Footprint footprint;
  std::int64_t launches = 0;
  Duration total{};
  Counters counters{};
  ScalingCurve scaling{};  ///< Of a launch of the mean duration.
  double dram_share = 0;   ///< The part of its time for which it is predicted to keep DRAM busy.
  std::optional<GeometryCurve> elastic{};  ///< Of an elastic kernel that has been swept.

  [[nodiscard]] Micros mean() const noexcept {
    return Micros(total) / static_cast<double>(launches);
  }
  friend bool operator==(const KernelProfile&, const KernelProfile&) = default;
};

enum class StepKind : std::uint8_t { kernel, upload, download, device_copy, memset };

/// One launch or copy of a request. It keeps its own duration, because one kernel name and
/// footprint can hide very different times.
struct Step {
  StepKind kind = StepKind::kernel;
  std::uint32_t kernel = 0;  ///< Index into `Profile::kernels`, for a kernel.
  Duration duration{};
  Duration gap{};  ///< Since the earlier steps ended; negative where it overlapped them.

  friend bool operator==(const Step&, const Step&) = default;
};

struct RequestProfile {
  std::vector<Step> steps;

  friend bool operator==(const RequestProfile&, const RequestProfile&) = default;
};

/// The parts of a workload's kernel time that the packer could not hold back, as it was recorded.
struct Control {
  /// On the default stream, in a program that uses others too.
  double default_stream = 0;
  /// In graphs that were launched whole, and are too long to count as one segment.
  double whole_graphs = 0;

  [[nodiscard]] double controlled_share() const noexcept {
    return default_stream + whole_graphs < 1 ? 1 - default_stream - whole_graphs : 0;
  }
  friend bool operator==(const Control&, const Control&) = default;
};

/// What a workload's kernels need on one card.
struct Profile {
  GpuSpec gpu;
  Source source = Source::measured;  ///< Of the durations.
  bool complete = true;              ///< False when records were dropped or unusable.
  /// False for kernels that were timed one at a time, as by Nsight Compute: their gaps are unknown.
  bool is_timeline = true;
  std::vector<KernelProfile> kernels;
  std::vector<std::string> unmeasured;  ///< Launches of which only the name is known.
  std::vector<RequestProfile> requests;
  Duration busy{};                ///< The time during which any kernel ran.
  Duration span{};                ///< From the first kernel's start to the last one's end.
  std::int64_t stream_waits = 0;  ///< How often one stream was made to wait for another.
  std::optional<Bytes> peak_memory{};
  std::optional<Control> control{};
  std::vector<std::string> warnings;

  [[nodiscard]] std::int64_t launches() const noexcept;
  [[nodiscard]] Duration kernel_time() const noexcept;

  /// 1 - sum(n* t(n*)) / sum(S t(S)) over all launches; none when they took no time.
  [[nodiscard]] std::optional<double> wasted_share() const noexcept;

  friend bool operator==(const Profile&, const Profile&) = default;
};

struct LoadOptions {
  /// The card of a recording that does not name one. For any other, the card to estimate for.
  std::optional<GpuSpec> device{};
  /// Which device of a recording; the default is the busiest.
  std::optional<int> gpu{};
  /// The name, or a shell pattern for the names, of the ranges that are requests. Without it they
  /// are the profiler's steps, else the graph launches, else the whole recording.
  std::string range{};
  /// Called now and then with the part of a file that has been read.
  std::function<void(double)> progress{};
};

/// Reads a saved profile, or profiles a recording. The format is recognised by content.
/// @throws InputError
[[nodiscard]] Profile load_profile(const std::filesystem::path& path,
                                   const LoadOptions& options = {});

/// Replaces `path` in one step, so that no reader sees half a file.
/// @throws InputError when it cannot be written.
void save_profile(const Profile& profile, const std::filesystem::path& path);

}  // namespace infill
