#pragma once

#include <algorithm>
#include <cstdint>
#include <vector>

#include <infill/units.hpp>

namespace infill {

struct ScalingPoint {
  int sms = 0;
  Micros duration{};

  friend bool operator==(const ScalingPoint&, const ScalingPoint&) = default;
};

/// t(n): a kernel's time alone on n SMs.
struct ScalingCurve {
  /// How much slower than on the whole device a kernel may run on the SMs that it needs.
  static constexpr double tolerance = 1.05;

  Source source = Source::predicted;
  /// Never empty. Ascending in SMs, and the last point is the whole device.
  std::vector<ScalingPoint> points;

  /// t(sms): linear in 1/n between points, and in proportion to 1/n below the first.
  [[nodiscard]] Micros at(int sms) const noexcept;

  /// n* and t(n*): the first point within the tolerance of the last.
  [[nodiscard]] ScalingPoint needed() const noexcept;

  friend bool operator==(const ScalingCurve&, const ScalingCurve&) = default;
};

struct GeometryPoint {
  std::int64_t blocks = 0;
  int threads = 0;  ///< In each.
  Micros duration{};

  [[nodiscard]] std::int64_t total_threads() const noexcept { return blocks * threads; }
  friend bool operator==(const GeometryPoint&, const GeometryPoint&) = default;
};

/// An elastic kernel's time alone on the whole device, by its blocks and threads.
struct GeometryCurve {
  Source source = Source::estimated;
  /// Never empty. Ascending in total threads, and the last point is its textbook launch.
  std::vector<GeometryPoint> points;

  /// The smallest geometry within `ScalingCurve::tolerance` of the last.
  [[nodiscard]] GeometryPoint needed() const noexcept {
    const Micros limit = ScalingCurve::tolerance * points.back().duration;
    return *std::ranges::find_if(points, [&](auto& point) { return point.duration <= limit; });
  }
  friend bool operator==(const GeometryCurve&, const GeometryCurve&) = default;
};

}  // namespace infill
