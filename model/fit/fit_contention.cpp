// infill-fit-contention compares the model with kernels that were timed in pairs, and refits the
// `ContentionConstants`. It prints the tables of docs/model.md, or with --json their figures.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/exit_code.hpp"
#include "model/fit/measured_pairs.hpp"
#include "profiler/fit.hpp"

namespace infill {
namespace {

constexpr double error_tolerance = 0.15;

constexpr auto fitted = std::to_array<FitMember<ContentionConstants>>({
    {"dram_ceiling", &ContentionConstants::dram_ceiling, {0.9, 0.6, 1}},
    {"l2_ceiling", &ContentionConstants::l2_ceiling, {0.9, 0.6, 1}},
    {"l1_weight", &ContentionConstants::l1_weight, {1, 0.1, 3}},
    {"path_ceiling", &ContentionConstants::path_ceiling, {1, 0.8, 1.6}},
});

bool involves(const MeasuredPair& pair, std::string_view kernel) {
  return pair.kernel == kernel || pair.beside == kernel;
}

// Fits the constants to the pairs that do not involve the kernel `left_out`.
ContentionConstants fit(std::string_view left_out) {
  const auto errors_at = [&](const ContentionConstants& constants) {
    std::vector<FitError> errors;
    for (const MeasuredPair& pair : compare_slowdowns(constants)) {
      if (!involves(pair, left_out)) errors.push_back({pair.error()});
    }
    return errors;
  };
  return fit_members(fitted, errors_at, {.more_starts = 8});
}

std::string summary(const std::vector<MeasuredPair>& pairs) {
  double sum = 0;
  int hits = 0;
  for (const MeasuredPair& pair : pairs) {
    sum += std::abs(pair.error());
    hits += std::abs(pair.error()) <= error_tolerance ? 1 : 0;
  }
  return fmt::format("{} of {} within 15%, mean error {:.1f}%", hits, pairs.size(),
                     100 * sum / static_cast<double>(pairs.size()));
}

// Cross-validates: predicts the kernel's pairs with constants that were fitted without them.
std::vector<MeasuredPair> pairs_left_out(const std::string& kernel) {
  std::vector<MeasuredPair> own = compare_slowdowns(fit(kernel));
  std::erase_if(own, [&](const MeasuredPair& pair) { return !involves(pair, kernel); });
  return own;
}

void report_json() {
  const auto encode = [](const std::vector<MeasuredPair>& pairs) {
    nlohmann::ordered_json list;
    for (const auto& [kernel, beside, measured, predicted] : pairs) {
      list.push_back({{"kernel", kernel},
                      {"beside", beside},
                      {"measured", measured},
                      {"predicted", predicted}});
    }
    return list;
  };
  nlohmann::ordered_json json = {
      {"format", 1},
      {"tolerance", error_tolerance},
      {"slowdowns", encode(compare_slowdowns())},
      {"without_counters", encode(compare_without_counters(false))},
      {"without_counters_waiting", encode(compare_without_counters(true))},
      {"pairs", encode(compare_pairs())}};
  for (const MeasuredPair& pair : compare_slowdowns()) {
    if (pair.kernel == pair.beside)
      json["left_out"][pair.kernel] = encode(pairs_left_out(pair.kernel));
  }
  fmt::print("{}\n", json.dump());
}

void report() {
  const std::vector<MeasuredPair> matrix = compare_slowdowns();
  std::vector<std::string> kernels;
  fmt::print("Slowdowns, predicted / measured: {}", summary(matrix));
  for (const MeasuredPair& pair : matrix) {
    if (kernels.empty() || kernels.back() != pair.kernel)
      fmt::print("\n| {} |", kernels.emplace_back(pair.kernel));
    fmt::print(" {0}{1:.2f} / {2:.2f}{0} |", std::abs(pair.error()) > error_tolerance ? "**" : "",
               pair.predicted, pair.measured);
  }
  const std::vector<MeasuredPair> busy = compare_without_counters(false);
  const std::vector<MeasuredPair> waiting = compare_without_counters(true);
  int within = 0;
  for (std::size_t i = 0; i < busy.size(); ++i)
    within += waiting[i].error() <= error_tolerance && busy[i].error() >= -error_tolerance ? 1 : 0;
  fmt::print("\n\nWithout counters: {}; {} are within 15% of the range", summary(busy), within);
  fmt::print("\n\nPairs, in ms: measured, predicted, error\n");
  for (const MeasuredPair& pair : compare_pairs()) {
    fmt::print("| {} | {} | {:.1f} | {:.1f} | {:+.0f}% |\n", pair.kernel, pair.beside,
               pair.measured, pair.predicted, 100 * pair.error());
  }
  fmt::print("\nEach kernel's pairs, by a fit on the other kernels\n");
  for (const std::string& kernel : kernels) {
    fmt::print("| {} | {} |\n", kernel, summary(pairs_left_out(kernel)));
  }
  const ContentionConstants constants = fit({});
  fmt::print("\nFitted on all: {}\n", summary(compare_slowdowns(constants)));
  for (const auto& constant : fitted)
    fmt::print("  {} = {:.3g}\n", constant.name, constants.*constant.member);
}

}  // namespace
}  // namespace infill

int main(int argc, char** argv) {
  return infill::exit_code_of("infill-fit-contention", [&] {
    (argc == 2 && std::string_view(argv[1]) == "--json" ? infill::report_json : infill::report)();
    return 0;
  });
}
