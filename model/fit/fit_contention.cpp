// infill-fit-contention compares the model with kernels that were timed in pairs, and refits the
// `ContentionConstants`. It prints the tables of docs/model.md, or with --json their figures.

#include <algorithm>
#include <cmath>

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include "base/exit_code.hpp"
#include "model/fit/measured_pairs.hpp"

namespace infill {
namespace {

constexpr double error_tolerance = 0.15;

struct Constant {
  const char* name;
  double ContentionConstants::* member;
  double guess;  // An estimate from first principles. The loss pulls the fit gently toward it.
  double least, most, step;
};

constexpr auto fitted = std::to_array<Constant>({
    {"dram_ceiling", &ContentionConstants::dram_ceiling, 0.9, 0.6, 1, 0.02},
    {"l2_ceiling", &ContentionConstants::l2_ceiling, 0.9, 0.6, 1, 0.02},
    {"l1_weight", &ContentionConstants::l1_weight, 1, 0, 3, 0.1},
    {"path_ceiling", &ContentionConstants::path_ceiling, 1, 0.8, 1.6, 0.05},
});

bool involves(const Comparison& pair, std::string_view kernel) {
  return pair.kernel == kernel || pair.beside == kernel;
}

// Returns the loss over the pairs that do not involve the kernel `left_out`. The Cauchy loss keeps
// pairs that the model cannot explain from spoiling the fit of the rest.
double loss_of(const ContentionConstants& constants, std::string_view left_out) {
  double loss = 0;
  for (const Comparison& pair : compare_slowdowns(constants)) {
    if (!involves(pair, left_out)) loss += std::log1p(std::pow(pair.error() / 0.1, 2));
  }
  for (const Constant& constant : fitted) {
    loss += 0.05 * std::pow((constants.*constant.member / constant.guess) - 1, 2);
  }
  return loss;
}

// Returns the constants with the least loss. The loss has many local minima, so a grid search
// covers the whole range of two constants at a time.
ContentionConstants fit(std::string_view left_out) {
  ContentionConstants best;
  for (const Constant& constant : fitted) best.*constant.member = constant.guess;
  double least = loss_of(best, left_out);
  for (const std::size_t first : {0U, 2U, 0U, 2U}) {
    const Constant& a = fitted[first];
    const Constant& b = fitted[first + 1];
    for (int i = 0; i <= std::lround((a.most - a.least) / a.step); ++i) {
      for (int j = 0; j <= std::lround((b.most - b.least) / b.step); ++j) {
        ContentionConstants trial = best;
        trial.*a.member = a.least + (i * a.step);
        trial.*b.member = b.least + (j * b.step);
        if (const double loss = loss_of(trial, left_out); loss < least) {
          least = loss;
          best = trial;
        }
      }
    }
  }
  return best;
}

std::string summary(const std::vector<Comparison>& pairs) {
  double sum = 0;
  int hits = 0;
  for (const Comparison& pair : pairs) {
    sum += std::abs(pair.error());
    hits += std::abs(pair.error()) <= error_tolerance ? 1 : 0;
  }
  return fmt::format("{} of {} within 15%, mean error {:.1f}%", hits, pairs.size(),
                     100 * sum / static_cast<double>(pairs.size()));
}

// Cross-validates: predicts the kernel's pairs with constants that were fitted without them.
std::vector<Comparison> pairs_left_out(const std::string& kernel) {
  std::vector<Comparison> own = compare_slowdowns(fit(kernel));
  std::erase_if(own, [&](const Comparison& pair) { return !involves(pair, kernel); });
  return own;
}

void report_json() {
  const auto encode = [](const std::vector<Comparison>& pairs) {
    nlohmann::ordered_json list;
    for (const auto& [kernel, beside, measured, predicted] : pairs) {
      list.push_back({{"kernel", kernel},
                      {"beside", beside},
                      {"measured", measured},
                      {"predicted", predicted}});
    }
    return list;
  };
  nlohmann::ordered_json json = {{"format", 1},
                                 {"tolerance", error_tolerance},
                                 {"slowdowns", encode(compare_slowdowns())},
                                 {"pairs", encode(compare_pairs())}};
  for (const Comparison& pair : compare_slowdowns()) {
    if (pair.kernel == pair.beside)
      json["left_out"][pair.kernel] = encode(pairs_left_out(pair.kernel));
  }
  fmt::print("{}\n", json.dump());
}

void report() {
  const std::vector<Comparison> matrix = compare_slowdowns();
  std::vector<std::string> kernels;
  fmt::print("Slowdowns, predicted / measured: {}", summary(matrix));
  for (const Comparison& pair : matrix) {
    if (kernels.empty() || kernels.back() != pair.kernel)
      fmt::print("\n| {} |", kernels.emplace_back(pair.kernel));
    fmt::print(" {0}{1:.2f} / {2:.2f}{0} |", std::abs(pair.error()) > error_tolerance ? "**" : "",
               pair.predicted, pair.measured);
  }
  fmt::print("\n\nPairs, in ms: measured, predicted, error\n");
  for (const Comparison& pair : compare_pairs()) {
    fmt::print("| {} | {} | {:.1f} | {:.1f} | {:+.0f}% |\n", pair.kernel, pair.beside,
               pair.measured, pair.predicted, 100 * pair.error());
  }
  fmt::print("\nEach kernel's pairs, by a fit on the other kernels\n");
  for (const std::string& kernel : kernels) {
    fmt::print("| {} | {} |\n", kernel, summary(pairs_left_out(kernel)));
  }
  const ContentionConstants constants = fit({});
  fmt::print("\nFitted on all: {}\n", summary(compare_slowdowns(constants)));
  for (const Constant& constant : fitted)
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
