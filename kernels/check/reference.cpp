#include "kernels/check/reference.hpp"

#include <algorithm>
#include <map>
#include <numeric>
#include <unordered_map>

#include "kernels/workloads/suite.hpp"

namespace infill::kernels {
namespace {

// Applies `compute` to each run of `width` inputs, and concatenates the outputs. A run that repeats
// is computed only once.
template <class Compute>
std::vector<float> map_runs(std::span<const float> in, std::size_t width, Compute compute) {
  std::map<std::vector<float>, std::vector<double>> results;
  std::vector<float> out;
  for (std::size_t first = 0; first < in.size(); first += width) {
    const std::span<const float> run = in.subspan(first, width);
    const auto [result, is_new] = results.try_emplace({run.begin(), run.end()});
    if (is_new) result->second = compute(std::vector<double>(run.begin(), run.end()));
    for (const double value : result->second) out.push_back(static_cast<float>(value));
  }
  return out;
}

// Returns the row vector `factors` times the square row-major `matrix`.
std::vector<double> combine(std::span<const float> matrix, const std::vector<double>& factors) {
  std::vector<double> sum(factors.size());
  for (std::size_t run = 0; run < sum.size(); ++run) {
    for (std::size_t i = 0; i < sum.size(); ++i)
      sum[i] += factors[run] * matrix[(run * sum.size()) + i];
  }
  return sum;
}

}  // namespace

std::vector<float> triad_reference(std::span<const float> b, std::span<const float> c) {
  std::vector<float> out(b.size());
  std::ranges::transform(b, c, out.begin(), triad);
  return out;
}

std::vector<float> quadratic_reference(std::span<const float> in, int steps) {
  // The inputs repeat, which is what lets a CPU check billions of the GPU's operations.
  std::unordered_map<float, float> results;
  std::vector<float> out(in.size());
  std::ranges::transform(in, out.begin(), [&](float x) {
    const auto [result, is_new] = results.try_emplace(x, x);
    for (int step = 0; is_new && step < steps; ++step)
      result->second = quadratic_step(result->second);
    return result->second;
  });
  return out;
}

std::vector<float> heat_reference(std::span<const float> in, int steps) {
  std::vector<float> heat(in.begin(), in.end());
  std::vector<float> next(in.size());
  for (int step = 0; step < steps; ++step) {
    for (std::size_t i = 0; i < heat.size(); ++i) {
      const std::size_t ring = i - (i % block_threads);
      next[i] = heat_step(heat[ring + ((i + block_threads - 1) % block_threads)], heat[i],
                          heat[ring + ((i + 1) % block_threads)]);
    }
    heat.swap(next);
  }
  return heat;
}

std::vector<float> stencil_reference(std::span<const float> in, std::size_t side) {
  std::vector<float> out(in.begin(), in.end());
  for (std::size_t row = 1; row + 1 < side; ++row) {
    for (std::size_t i = (row * side) + 1; i + 1 < (row + 1) * side; ++i) {
      out[i] = static_cast<float>(
          (double{in[i - side]} + in[i - 1] + in[i] + in[i + 1] + in[i + side]) / 5);
    }
  }
  return out;
}

std::vector<float> black_scholes_reference(std::span<const float> price,
                                           std::span<const float> strike,
                                           std::span<const float> years) {
  constexpr double r = BlackScholes::rate;
  constexpr double v = BlackScholes::volatility;
  const auto normal = [](double x) { return (1 + std::erf(x / std::sqrt(2))) / 2; };
  std::vector<float> out(2 * price.size());
  for (std::size_t i = 0; i < price.size(); ++i) {
    const double s = price[i];
    const double t = years[i];
    const double d1 = (std::log(s / strike[i]) + ((r + (v * v / 2)) * t)) / (v * std::sqrt(t));
    const double n1 = normal(d1);
    const double n2 = normal(d1 - (v * std::sqrt(t)));
    const double k = strike[i] * std::exp(-r * t);
    out[i] = static_cast<float>((s * n1) - (k * n2));
    out[price.size() + i] = static_cast<float>((k * (1 - n2)) - (s * (1 - n1)));
  }
  return out;
}

std::vector<float> matmul_reference(std::span<const float> a, std::span<const float> b,
                                    std::size_t side) {
  return map_runs(a, side, [&](const std::vector<double>& row) { return combine(b, row); });
}

std::vector<std::uint32_t> histogram_reference(std::span<const std::uint32_t> words) {
  std::vector<std::uint32_t> counts(Histogram::bins);
  for (const std::byte value : std::as_bytes(words)) ++counts[static_cast<std::size_t>(value)];
  return counts;
}

std::vector<float> spmv_reference(std::span<const int> starts, std::span<const int> columns,
                                  std::span<const float> values, std::span<const float> x) {
  std::vector<float> out;
  std::size_t i = 0;
  for (const int end : starts.subspan(1)) {
    double sum = 0;
    for (; i < static_cast<std::size_t>(end); ++i)
      sum += double{values[i]} * x[static_cast<std::size_t>(columns[i])];
    out.push_back(static_cast<float>(sum));
  }
  return out;
}

std::vector<float> nbody_reference(std::span<const float> bodies) {
  return map_runs(bodies, 4, [&](const std::vector<double>& own) {
    std::vector<double> pull(4);
    for (std::size_t other = 0; other < bodies.size(); other += 4) {
      const auto apart = [&](std::size_t axis) { return bodies[other + axis] - own[axis]; };
      const double square =
          (apart(0) * apart(0)) + (apart(1) * apart(1)) + (apart(2) * apart(2)) + Nbody::softening;
      const double strength = bodies[other + 3] / (square * std::sqrt(square));
      for (std::size_t axis = 0; axis < 3; ++axis) pull[axis] += strength * apart(axis);
    }
    return pull;
  });
}

std::vector<float> mlp_reference(std::span<const float> weights, std::span<const float> in,
                                 std::size_t width) {
  return map_runs(in, width, [&](std::vector<double> values) {
    for (std::size_t first = 0; first < weights.size(); first += width * width) {
      values = combine(weights.subspan(first), values);
      for (double& value : values) value = std::max(value, 0.0);
    }
    return values;
  });
}

std::vector<std::uint32_t> sort_reference(std::span<const std::uint32_t> in) {
  std::vector<std::uint32_t> out(in.begin(), in.end());
  std::ranges::sort(out);
  return out;
}

std::vector<std::uint32_t> reduce_reference(std::span<const std::uint32_t> in) {
  return {std::reduce(in.begin(), in.end())};
}

std::vector<std::uint32_t> scan_reference(std::span<const std::uint32_t> in) {
  std::vector<std::uint32_t> out(in.size());
  std::transform_inclusive_scan(in.begin(), in.end(), out.begin(), std::plus(), scramble);
  return out;
}

}  // namespace infill::kernels
