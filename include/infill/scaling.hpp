#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// A kernel's time alone on a number of SMs.
struct ScalingPoint {
  int sms = 0;
  Micros duration{};

  friend bool operator==(const ScalingPoint&, const ScalingPoint&) = default;
};

/// How a kernel's time alone depends on the number of SMs that it runs on.
struct ScalingCurve {
  /// The factor by which a kernel may be slower on its needed SMs than on the whole device.
  static constexpr double tolerance = 1.05;

  /// Where the times come from.
  Source source = Source::predicted;
  /// The points, in ascending order of SMs. There is at least one, and the last is the whole
  /// device.
  std::vector<ScalingPoint> points;

  /// Returns the time on `sms` SMs. Between two points, the time is interpolated linearly in
  /// 1/`sms`. Below the first point it is proportional to 1/`sms`, and above the last it is
  /// constant.
  [[nodiscard]] Micros at(int sms) const noexcept;

  /// Returns the needed SMs and the time on them: the first point whose time is within `tolerance`
  /// of the time on the whole device.
  [[nodiscard]] ScalingPoint needed() const noexcept;

  friend bool operator==(const ScalingCurve&, const ScalingCurve&) = default;
};

/// An elastic kernel's time alone with one choice of blocks and threads.
struct GeometryPoint {
  /// The number of blocks in the grid.
  std::int64_t blocks = 0;
  /// The number of threads in each block.
  int threads = 0;
  Micros duration{};

  /// Returns the number of threads in the grid.
  [[nodiscard]] std::int64_t total_threads() const noexcept { return blocks * threads; }
  friend bool operator==(const GeometryPoint&, const GeometryPoint&) = default;
};

/// How an elastic kernel's time alone on the whole device depends on its blocks and threads.
struct GeometryCurve {
  /// Where the times come from.
  Source source = Source::estimated;
  /// The points, in ascending order of total threads. There is at least one, and the last is the
  /// full-size launch, with one thread per item.
  std::vector<GeometryPoint> points;
  /// The points of an exhaustive sweep, in the same order, or none. They show how near `points`
  /// came to the true need. The packer never reads them.
  std::vector<GeometryPoint> exhaustive{};

  /// Returns the smallest geometry whose time is within `ScalingCurve::tolerance` of the last
  /// point's.
  [[nodiscard]] GeometryPoint needed() const noexcept {
    const Micros limit = ScalingCurve::tolerance * points.back().duration;
    return *std::ranges::find_if(points, [&](auto& point) { return point.duration <= limit; });
  }
  friend bool operator==(const GeometryCurve&, const GeometryCurve&) = default;
};

}  // namespace infill
