#include "runtime/dispatch/kernel_ranges.hpp"

#include <algorithm>

namespace infill {
namespace {

// A tenant with a target has its kernels split only for a target this many times tighter.
constexpr int much_tighter = 8;
// A launch is left as it is while its time is within this factor of the wanted length.
constexpr double tolerance = 2;
// Each range is a step of the request, so this bounds the work of a submit.
constexpr std::int64_t most_ranges = 256;

}  // namespace

Duration range_length(std::optional<Duration> target, std::optional<Duration> tightest,
                      Duration piece_length) noexcept {
  const bool makes_way = tightest && (!target || *target / much_tighter >= *tightest);
  return makes_way ? piece_length : Duration::max();
}

KernelRanges::KernelRanges(std::shared_ptr<WorkEstimate> whole, std::shared_ptr<ProfileTrust> trust,
                           const GpuSpec& gpu)
    : whole_(std::move(whole)),
      trust_(std::move(trust)),
      shape_(whole_->elastic.value_or(ElasticShape{})) {
  const Footprint natural = elastic_footprint(shape_, {}, gpu.sms, gpu);
  wave_ = natural.block.count() * std::max(1, occupancy(natural, gpu).blocks_per_sm) * gpu.sms;
}

void KernelRanges::revise(Duration length) {
  // Once the kernel is split, only its ranges are timed, so they know best how long it takes.
  const Demand seen = each_->demand();
  if (!seen.known) return;
  const double ratio = Micros(seen.duration) / Micros(length);
  const bool is_same_length = std::exchange(length_, length) == length;
  if (is_same_length && ratio <= tolerance && ratio >= 1 / tolerance) return;

  const auto all = static_cast<double>(shape_.items);
  const double fitting = ratio > 0 ? static_cast<double>(items_each_) / ratio : all;
  std::int64_t each = shape_.items;
  std::int64_t count = 1;
  if (all > tolerance * fitting) {
    const std::int64_t waves = std::max(static_cast<std::int64_t>(fitting) / wave_,
                                        ceil_div(ceil_div(shape_.items, wave_), most_ranges));
    // A rest of under half a wave goes with the range before it.
    count = std::max<std::int64_t>(1, ceil_div(shape_.items - (wave_ / 2), waves * wave_));
    if (count > 1) each = waves * wave_;
  }
  if (each == items_each_) return;

  const Micros per_item = Micros(seen.duration) / static_cast<double>(items_each_);
  count_ = count;
  items_each_ = each;
  each_ = count > 1 ? estimate_for(items(0), per_item) : whole_;
  last_ = count > 1 ? estimate_for(items(count - 1), per_item) : whole_;
}

ItemRange KernelRanges::items(std::int64_t index) const noexcept {
  return {index * items_each_, index + 1 < count_ ? (index + 1) * items_each_ : shape_.items};
}

std::shared_ptr<WorkEstimate> KernelRanges::estimate_for(ItemRange range, Micros per_item) const {
  ElasticShape elastic = shape_;
  elastic.items = range.end - range.first;
  Demand shape = whole_->shape();
  shape.duration = std::chrono::round<Duration>(per_item * static_cast<double>(elastic.items));
  shape.waves = static_cast<float>(ceil_div(elastic.items, wave_));
  auto estimate = trust_ ? std::make_shared<WorkEstimate>(shape, trust_)
                         : std::make_shared<WorkEstimate>(shape);
  estimate->guess(shape.duration);
  estimate->elastic = elastic;
  estimate->sizes = whole_->sizes;
  return estimate;
}

}  // namespace infill
