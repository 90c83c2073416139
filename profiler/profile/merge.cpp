#include <algorithm>
#include <cctype>
#include <map>
#include <set>
#include <tuple>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "profiler/cards/gpu_table.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/profile/counters.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "profiler/recording.hpp"

namespace infill {
namespace {

// Copies the counters and the measured curves that `from` has into `kernel`.
void take_measurements(KernelProfile& kernel, const KernelProfile& from) {
  for (const auto& [key, counter] : counter_fields) {
    if (from.counters.*counter) kernel.counters.*counter = from.counters.*counter;
  }
  if (from.scaling.source == Source::measured) kernel.scaling = from.scaling;
  if (from.product) kernel.product = from.product;
  kernel.takes_item_range |= from.takes_item_range;
  if (from.elastic && from.footprint == kernel.footprint) kernel.elastic = from.elastic;
}

// Returns the mean of two profiles' uncontrolled shares, weighted by their kernel times.
std::optional<Control> blended_control(const Profile& a, const Profile& b) {
  if (!a.control || !b.control) return std::nullopt;
  const double part =
      Micros(b.kernel_time()) / std::max(Duration(1), a.kernel_time() + b.kernel_time());
  return Control{std::lerp(a.control->default_stream, b.control->default_stream, part),
                 std::lerp(a.control->whole_graphs, b.control->whole_graphs, part)};
}

// Adds the launches and requests of `more` to `profile`. Both are timelines, or neither is.
void add_launches(Profile& profile, Profile& more) {
  profile.control = blended_control(profile, more);
  std::map<KernelKey, std::uint32_t> known;
  for (std::uint32_t i = 0; i < profile.kernels.size(); ++i) {
    known.emplace(KernelKey{profile.kernels[i].name, profile.kernels[i].footprint}, i);
  }
  std::vector<std::uint32_t> index;
  for (const KernelProfile& kernel : more.kernels) {
    const auto [at, is_new] = known.emplace(KernelKey{kernel.name, kernel.footprint},
                                            static_cast<std::uint32_t>(profile.kernels.size()));
    index.push_back(at->second);
    if (is_new) {
      profile.kernels.push_back(kernel);
      continue;
    }
    KernelProfile& sum = profile.kernels[at->second];
    sum.launches += kernel.launches;
    sum.total += kernel.total;
    take_measurements(sum, kernel);
  }
  for (RequestProfile& request : more.requests) {
    for (Step& step : request.steps) {
      if (step.kind == StepKind::kernel) step.kernel = index[step.kernel];
    }
    profile.requests.push_back(std::move(request));
  }

  profile.unmeasured.insert(profile.unmeasured.end(), more.unmeasured.begin(),
                            more.unmeasured.end());
  profile.busy += more.busy;
  profile.span += more.span;
  profile.stream_waits += more.stream_waits;
  profile.peak_memory = std::max(profile.peak_memory, more.peak_memory);
  profile.complete &= more.complete;
  if (more.time_range) {
    const TimeRange own = profile.time_range.value_or(TimeRange{});
    profile.time_range = {std::min(own.low, more.time_range->low),
                          std::max(own.high, more.time_range->high)};
  }
  if (more.source != Source::measured) profile.source = more.source;
  for (const std::string& warning : more.warnings) {
    if (std::ranges::count(profile.warnings, warning) == 0) profile.warnings.push_back(warning);
  }
}

// Returns the longer words of a kernel's name, which name its functors. Tools agree on those, but
// spell the rest in different ways: <4, T1> or <(int)4, float>, "<unnamed>" or "(anonymous
// namespace)".
std::set<std::string> distinctive_words(const std::string& name) {
  const std::set<std::string> spellings = {"unsigned", "lambda", "instance", "operator"};
  std::set<std::string> words;
  std::string word;
  for (const char c : name + ' ') {
    if (std::isalnum(static_cast<unsigned char>(c)) != 0 || c == '_') {
      word += c;
      continue;
    }
    if (word.size() > 5 && !spellings.contains(word)) words.insert(word);
    word.clear();
  }
  return words;
}

// Returns a key on which different tools agree for one kernel. Shared memory is left out, because
// the tools round it differently.
auto loose_key(const KernelProfile& kernel) {
  const std::string name = short_name(kernel.name);
  return std::tuple(name.substr(0, name.find('<')), kernel.footprint.grid.count(),
                    kernel.footprint.block.count(), kernel.footprint.registers);
}

// Gives each kernel of `timeline` the measurements of the kernel in `measured` that matches best.
void join_measurements(Profile& timeline, const Profile& measured) {
  std::multimap<decltype(loose_key({})), const KernelProfile*> candidates;
  for (const KernelProfile& kernel : measured.kernels)
    candidates.emplace(loose_key(kernel), &kernel);

  std::set<const KernelProfile*> joined;
  for (KernelProfile& kernel : timeline.kernels) {
    const auto own_words = distinctive_words(kernel.name);
    const KernelProfile* best = nullptr;
    std::pair<bool, std::size_t> best_score;
    for (auto [at, end] = candidates.equal_range(loose_key(kernel)); at != end; ++at) {
      const auto words = distinctive_words(short_name(at->second->name));
      const std::pair score(at->second->name == kernel.name, words.size() + 1);
      if (score > best_score && std::ranges::includes(own_words, words)) {
        best = at->second;
        best_score = score;
      }
    }
    if (best == nullptr) continue;
    take_measurements(kernel, *best);
    joined.insert(best);
  }
  if (joined.size() < measured.kernels.size()) {
    timeline.warnings.push_back(fmt::format(
        "{} of the {} kernels that were measured one at a time are not in the timeline, and were "
        "left out",
        measured.kernels.size() - joined.size(), measured.kernels.size()));
  }
}

}  // namespace

void merge(Profile& profile, Profile more) {
  if (!same_card(profile.gpu, more.gpu)) {
    throw InputError(fmt::format(
        "it is from {}, and the files before it from {}. Profile them apart, or estimate them all "
        "for one card with --device",
        more.gpu.name, profile.gpu.name));
  }
  if (profile.is_timeline == more.is_timeline) {
    add_launches(profile, more);
  } else {
    if (more.is_timeline) std::swap(profile, more);
    join_measurements(profile, more);
  }
  predict_curves(profile);
}

}  // namespace infill
