// `infill-fit-scaling SWEEP.csv [--json]` scores the scaling model on kernels that were timed on 2
// to 48 SMs of an RTX A4000, and fits its constants again. docs/profiling.md describes the file.

#include <array>
#include <cmath>
#include <functional>
#include <map>

#include <fmt/format.h>
#include <Eigen/Dense>

#include "base/errors.hpp"
#include "base/exit_code.hpp"
#include "base/json.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/import/csv_formats.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/scaling/scaling_model.hpp"

namespace infill {
namespace {

constexpr std::array scored_sms = {8, 12, 16, 24, 32};

const GpuSpec& card() {
  static const GpuSpec gpu = find_gpu("a4000");
  return gpu;
}

using Samples = std::vector<SweptKernel>;
// A `Predictor` may use the kernel's time on the whole card, but no other point of its curve.
using Predictor = std::function<Micros(const KernelProfile&, int sms)>;

Samples read_samples(const char* path) {
  InputFile input(path);
  auto table = CsvReader::find_header(input, sweep_heading);
  if (!table) throw InputError("it is not a sweep. Give a file as docs/profiling.md describes");
  Samples samples = read_sweep(*table);
  for (const SweptKernel& sample : samples) {
    if (sample.kernel.scaling.points.back().sms != card().sms ||
        occupancy(sample.kernel.footprint, card()).blocks_per_sm == 0) {
      throw InputError("it is not a sweep of an RTX A4000, up to its 48 SMs");
    }
  }
  return samples;
}

// Returns the relative errors and their weights. A weight is in proportion to the kernel's total
// time, and the weights add up to 1.
std::pair<Eigen::ArrayXd, Eigen::ArrayXd> errors_of(const Samples& samples,
                                                    const Predictor& predict) {
  Eigen::ArrayXd errors(samples.size() * scored_sms.size());
  Eigen::ArrayXd weights(errors.size());
  Eigen::Index row = 0;
  for (const SweptKernel& sample : samples) {
    for (std::size_t i = 0; i < scored_sms.size(); ++i, ++row) {
      errors[row] =
          (predict(sample.kernel, scored_sms[i]) / sample.kernel.scaling.at(scored_sms[i])) - 1;
      weights[row] = Micros(sample.kernel.total).count();
    }
  }
  return {errors, weights / weights.sum()};
}

double mean_error(const Samples& samples, const Predictor& predict) {
  const auto [errors, weights] = errors_of(samples, predict);
  return (errors.abs() * weights).sum();
}

Predictor model_with(const ScalingConstants& constants) {
  return [constants](const KernelProfile& kernel, int sms) {
    return ScalingModel(kernel, card(), constants).time_on(sms);
  };
}

struct Constant {
  const char* name;
  double ScalingConstants::* member;
  // An estimate from first principles. The fit starts at this value, and is drawn gently back to
  // it.
  double guess;
};

constexpr auto fitted = std::to_array<Constant>({
    {"floor_cycles", &ScalingConstants::floor_cycles, 4000},
    {"matrix_floor_cycles", &ScalingConstants::matrix_floor_cycles, 16000},
    {"block_start_cycles", &ScalingConstants::block_start_cycles, 80},
    {"saturating_warps", &ScalingConstants::saturating_warps, 4},
    {"streaming_bytes_per_cycle", &ScalingConstants::streaming_bytes_per_cycle, 32},
    {"general_bytes_per_cycle", &ScalingConstants::general_bytes_per_cycle, 20},
    {"tile_bytes_per_element", &ScalingConstants::tile_bytes_per_element, 8},
    {"l2_gain", &ScalingConstants::l2_gain, 1},
    {"imbalance_odds", &ScalingConstants::imbalance_odds, 2},
});

// Holds each constant as the logarithm of its ratio to its guess, which keeps the constant
// positive.
using Logs = Eigen::Matrix<double, fitted.size(), 1>;

ScalingConstants constants_at(const Logs& logs) {
  ScalingConstants constants;
  for (std::size_t i = 0; i < fitted.size(); ++i) {
    constants.*fitted[i].member = fitted[i].guess * std::exp(logs[static_cast<Eigen::Index>(i)]);
  }
  return constants;
}

// Fits the constants by damped Gauss-Newton, reweighted to minimise absolute, not squared, errors.
ScalingConstants fit(const Samples& samples) {
  constexpr double regularization = 2e-4;
  constexpr double damping = 0.01;
  constexpr double step = 1e-5;
  const auto errors_at = [&](const Logs& logs) {
    return errors_of(samples, model_with(constants_at(logs)));
  };
  Logs logs = Logs::Zero();
  for (int iteration = 0; iteration < 60; ++iteration) {
    const auto [errors, weights] = errors_at(logs);
    Eigen::MatrixXd slopes(errors.size(), logs.size());
    for (Eigen::Index i = 0; i < logs.size(); ++i) {
      slopes.col(i) = (errors_at(logs + step * Logs::Unit(i)).first - errors) / step;
    }
    const Eigen::MatrixXd weighted =
        slopes.transpose() * (weights / (errors.square() + 1e-3).sqrt()).matrix().asDiagonal();
    Eigen::MatrixXd curvature = weighted * slopes;
    curvature.diagonal().array() += 2 * regularization + damping;
    logs -= curvature.llt().solve(weighted * errors.matrix() + 2 * regularization * logs);
  }
  return constants_at(logs);
}

void report(const Samples& samples, bool as_json) {
  Json json = {{"format", 1}, {"kernels", samples.size()}};
  std::string text = fmt::format(
      "Error of {} kernels' predicted times against their measured ones:\n", samples.size());
  const auto print = [&](const std::string& label, double error) {
    text += fmt::format("  {:<44}{:5.1f}%\n", label, 100 * error);
    json["errors"][label] = error;
  };
  print("infill's model", mean_error(samples, model_with({})));
  print("in proportion to SMs", mean_error(samples, [](const KernelProfile& kernel, int sms) {
          return kernel.mean() * card().sms / sms;
        }));

  std::map<std::string, Samples> networks;
  for (const SweptKernel& sample : samples) networks[sample.network].push_back(sample);
  for (const auto& [name, own] : networks) {
    Samples others = samples;
    std::erase_if(others,
                  [&](const SweptKernel& sample) { return sample.network == own.front().network; });
    if (others.empty()) continue;
    print(name + ", fitted on the others", mean_error(own, model_with(fit(others))));
  }
  const ScalingConstants constants = fit(samples);
  print("fitted on this file", mean_error(samples, model_with(constants)));
  if (as_json) return fmt::print("{}\n", json.dump());
  fmt::print("{}\nFitted on this file:\n", text);
  for (const Constant& constant : fitted) {
    fmt::print("  {} = {:.4g}\n", constant.name, constants.*constant.member);
  }
}

}  // namespace
}  // namespace infill

int main(int argc, char** argv) {
  return infill::exit_code_of("infill-fit-scaling", [&] {
    const bool as_json = argc == 3 && std::string_view(argv[2]) == "--json";
    if (argc != 2 && !as_json)
      throw infill::InputError("give one file: infill-fit-scaling SWEEP.csv");
    infill::report(infill::with_context(argv[1], [&] { return infill::read_samples(argv[1]); }),
                   as_json);
    return 0;
  });
}
