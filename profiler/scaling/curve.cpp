#include <infill/scaling.hpp>

#include <algorithm>

namespace infill {

Micros ScalingCurve::at(int sms) const noexcept {
  const auto above = std::ranges::lower_bound(points, sms, {}, &ScalingPoint::sms);
  if (above == points.end()) return points.back().duration;
  if (above->sms == sms) return above->duration;
  if (above == points.begin()) return above->duration * above->sms / sms;
  const auto below = std::prev(above);
  const double weight = (1.0 / sms - 1.0 / above->sms) / (1.0 / below->sms - 1.0 / above->sms);
  return above->duration + weight * (below->duration - above->duration);
}

ScalingPoint ScalingCurve::needed() const noexcept {
  const Micros limit = tolerance * points.back().duration;
  return *std::ranges::find_if(points, [&](ScalingPoint point) { return point.duration <= limit; });
}

}  // namespace infill
