#pragma once

#include <cstdint>
#include <deque>
#include <map>
#include <optional>
#include <set>
#include <string>
#include <string_view>
#include <unordered_map>
#include <utility>
#include <vector>

#include <infill/profile.hpp>

#include "base/intervals.hpp"

namespace infill {

/// What a profile is keyed by.
struct KernelKey {
  std::string name;
  Footprint footprint;

  friend auto operator<=>(const KernelKey&, const KernelKey&) = default;
};

/// One kernel, copy or memset on a device.
struct Activity {
  StepKind kind = StepKind::kernel;
  std::int16_t device = 0;
  std::uint32_t kernel = 0;  ///< Index into `Recording::kernels()`, for a kernel.
  std::int64_t stream = 0;
  std::int64_t correlation = -1;  ///< Shared with the host call that issued it; -1 if unknown.
  Interval time{};
};

struct HostThread {
  std::uint32_t process = 0;
  std::uint32_t thread = 0;

  friend auto operator<=>(const HostThread&, const HostThread&) = default;
};

/// A call of the CUDA API.
struct HostCall {
  std::int64_t correlation = 0;
  Duration start{};
  HostThread caller{};
};

/// A profiler step or a named range, on the host.
struct HostRange {
  Interval time{};
  HostThread owner{};
};

/// What a tool found out about one launch besides its time.
struct Measurement {
  std::uint32_t kernel = 0;
  Duration duration{};
  Counters counters{};
  ScalingCurve scaling{};  ///< Without points unless a sweep measured it.
};

/// What happened on the devices, whatever tool wrote it down. Every reader produces one.
/// The `add_` members throw `InputError` beyond the limits.
class Recording {
 public:
  static constexpr std::size_t max_records = 50'000'000;
  static constexpr std::size_t max_kernels = 500'000;

  /// Keeps only the named ranges that match `range_pattern`, as a name or as a shell pattern.
  explicit Recording(std::string range_pattern = {}) : range_pattern_(std::move(range_pattern)) {}

  /// Keeps a launch and returns its kernel's index, or counts it as unusable if its shape or its
  /// times cannot be right.
  std::optional<std::uint32_t> add_kernel(std::string_view name, const Footprint& footprint,
                                          Activity activity);

  /// The same for a copy or a memset.
  void add_transfer(const Activity& activity);

  void add_call(std::string_view name, const HostCall& call);

  /// `by_user` tells an annotation from one of a framework's own operators.
  void add_range(std::string_view name, const HostRange& range, bool by_user);

  /// For a tool that times kernels one at a time and has no timeline: as `add_kernel`, with the
  /// launch put behind the one before.
  void add_measured_kernel(std::string_view name, const Footprint& footprint, int device,
                           Measurement measurement);

  /// Call once all is added.
  void finish();

  [[nodiscard]] const std::vector<KernelKey>& kernels() const noexcept { return kernels_; }
  [[nodiscard]] const std::string& range_pattern() const noexcept { return range_pattern_; }

  std::map<int, GpuSpec> devices;  ///< As far as they were recorded.
  std::map<int, Bytes> peak_memory;
  // Deques, because a vector of millions holds three times its size while it grows.
  std::deque<Activity> activities;
  std::deque<HostCall> calls;  ///< By correlation, once finished.
  std::vector<HostRange> steps;
  std::vector<HostRange> ranges;             ///< Those that match the pattern.
  std::set<std::string> some_range_names;    ///< A few of the others, for an error message.
  std::vector<std::int64_t> graph_launches;  ///< Their correlations.
  std::vector<Measurement> measurements;
  std::vector<std::string> unmeasured;  ///< The names of launches that the tool failed to measure.
  std::int64_t stream_waits = 0;
  std::int64_t unusable = 0;  ///< Records that were read but left out.
  std::int64_t dropped = 0;   ///< Records that the recorder lost.
  bool is_timeline = true;
  std::vector<std::string> warnings;

 private:
  struct NameHash : std::hash<std::string_view> {
    using is_transparent = void;
  };

  void count_record();

  std::string range_pattern_;
  std::size_t records_ = 0;
  std::vector<KernelKey> kernels_;
  // By the name as recorded, so that each is demangled once.
  std::unordered_map<std::string, std::map<Footprint, std::uint32_t>, NameHash, std::equal_to<>>
      index_;
};

/// Profiles one device of a recording.
/// @throws InputError when it has no kernels, or its card is not known.
[[nodiscard]] Profile build_profile(const Recording& recording, const LoadOptions& options = {});

/// The device that `build_profile` takes: `wanted`, or the busiest.
/// @throws InputError when no kernel ran on it.
[[nodiscard]] int choose_device(const Recording& recording, std::optional<int> wanted,
                                std::vector<std::string>& warnings);

/// What to do about a recording whose graphs hide their kernels.
inline constexpr std::string_view graph_remedy =
    "Record again with `infill record`, or with `nsys profile --cuda-graph-trace=node`";

/// The kind of copy that a tool's label, such as "Memcpy HtoD", means.
[[nodiscard]] StepKind copy_kind(std::string_view label);

/// `value` as a `T`, or else -1, which a recording counts as unusable.
template <class T>
[[nodiscard]] constexpr T narrow_or_invalid(std::int64_t value) noexcept {
  return value >= 0 && std::in_range<T>(value) ? static_cast<T>(value) : static_cast<T>(-1);
}

}  // namespace infill
