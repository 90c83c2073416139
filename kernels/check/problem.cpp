#include "kernels/check/problem.hpp"

#include <algorithm>
#include <bit>
#include <numeric>

#include "kernels/check/reference.hpp"

namespace infill::kernels {
namespace {

using Floats = std::vector<float>;

// The tolerance for a kernel that sums in floats where the reference sums in doubles.
constexpr double rounding = 1e-4;

template <class T>
Words words_of(const std::vector<T>& values) {
  Words words(values.size());
  std::ranges::transform(values, words.begin(),
                         [](T v) { return std::bit_cast<std::uint32_t>(v); });
  return words;
}

std::uint32_t noise(std::size_t i) { return scramble(scramble(static_cast<std::uint32_t>(i + 1))); }

// Returns pseudo-random values that repeat every `period`, so that a reference can cache its
// results. Give the period an odd prime factor, so that no block's slice equals the next block's.
Floats uniform(std::size_t count, std::size_t period, float low = 0, float high = 1) {
  Floats values(count);
  for (std::size_t i = 0; i < std::min(count, period); ++i)
    values[i] = low + ((high - low) * static_cast<float>(noise(period + i) >> 8U) * 0x1p-24F);
  for (std::size_t i = period; i < count; ++i) values[i] = values[i - period];
  return values;
}

Words random_words(std::size_t count) {
  Words words(count);
  for (std::size_t i = 0; i < count; ++i) words[i] = noise(i);
  return words;
}

// A `ProblemMaker` builds a `Problem` from inputs and from `solve`, the reference that takes them.
struct ProblemMaker {
  bool solves = true;  // If this is false, the answer is left empty.

  template <class Solve, class... Inputs>
  Problem operator()(double tolerance, Solve solve, const Inputs&... inputs) const {
    Problem problem;
    (problem.inputs.push_back(words_of(inputs)), ...);
    if (solves) problem.answer = {words_of(solve(inputs...)), tolerance};
    return problem;
  }
};

// Returns the problem for `spmv`: a banded matrix with 8 to 24 values in each row.
Problem sparse_problem(ProblemMaker make, std::size_t rows) {
  std::vector<int> starts = {0};
  std::vector<int> columns;
  for (std::size_t row = 0; row < rows; ++row) {
    for (std::uint32_t left = 8 + ((noise(row) >> 8U) % 17); left > 0; --left) {
      columns.push_back(static_cast<int>((row + (noise(columns.size()) >> 22U)) % rows));
    }
    starts.push_back(static_cast<int>(columns.size()));
  }
  return make(rounding, spmv_reference, starts, columns, uniform(columns.size(), 65521, -1, 1),
              uniform(rows, 1021));
}

// Returns the problem for `mlp`. The bound on the weights keeps the values' magnitude steady from
// layer to layer.
Problem perceptron_problem(ProblemMaker make, std::size_t batch, std::size_t layers) {
  const std::size_t width = 4 * batch;
  const float bound = std::sqrt(6 / static_cast<float>(width));
  return make(
      10 * rounding, [&](auto& weights, auto& in) { return mlp_reference(weights, in, width); },
      uniform(layers * width * width, 1'000'003, -bound, bound),
      uniform(width * batch, 13 * width));
}

Problem problem_of(ProblemMaker make, const Builtin& builtin) {
  using enum Builtin::Kind;
  const auto size = static_cast<std::size_t>(builtin.size);
  const auto launches = static_cast<std::size_t>(builtin.launches);
  const std::size_t values = builtin.values_per_launch();
  switch (builtin.kind) {
    case triad:
      return make(0, triad_reference, uniform(launches * values, 1021),
                  uniform(launches * values, 65521));
    case quadratic:
      return make(
          0, [&](auto& in) { return quadratic_reference(in, builtin.steps); },
          uniform(launches * values, 1021));
    case heat:
      return make(
          0, [&](auto& in) { return heat_reference(in, builtin.steps * builtin.launches); },
          uniform(values, 1021));
    case saxpy:  // SAXPY with a factor of 3 computes the same sum as the triad.
      return make(
          0, [](auto& x, auto& y) { return triad_reference(y, x); }, uniform(size, 1021),
          uniform(size, 65521));
    case stencil:
      return make(
          rounding, [&](auto& in) { return stencil_reference(in, size); },
          uniform(size * size, 65521));
    case black_scholes:
      return make(rounding, black_scholes_reference, uniform(size, 1021, 5, 30),
                  uniform(size, 65521, 1, 100), uniform(size, 251, 0.25F, 10));
    case matmul:
      return make(
          rounding, [&](auto& a, auto& b) { return matmul_reference(a, b, size); },
          uniform(size * size, 65521, -1, 1), uniform(size * size, 1021, -1, 1));
    case histogram:
      return make(0, histogram_reference, random_words(size * Histogram::words_per_item));
    case spmv: return sparse_problem(make, size);
    case nbody:
      return make(10 * rounding, nbody_reference, uniform(4 * size, std::size_t{4} * 1021));
    case sort: return make(0, sort_reference, random_words(size));
    case scan: return make(0, scan_reference, random_words(size));
    case reduce: return make(0, reduce_reference, random_words(size));
    case mlp: break;
  }
  return perceptron_problem(make, size, launches);
}

}  // namespace

std::size_t Answer::count_wrong(std::span<const std::uint32_t> actual) const {
  if (std::ranges::equal(words, actual)) return 0;  // This is much faster than counting.
  const auto value = [](std::uint32_t word) { return double{std::bit_cast<float>(word)}; };
  double allowed = 0;
  if (tolerance > 0) {
    for (const std::uint32_t word : words)
      allowed = std::max(allowed, tolerance * std::abs(value(word)));
  }
  return std::transform_reduce(
      words.begin(), words.end(), actual.begin(), std::size_t{0}, std::plus(),
      [&](std::uint32_t a, std::uint32_t b) {
        return a != b && !(tolerance > 0 && std::abs(value(a) - value(b)) <= allowed);
      });
}

Problem make_problem(const Builtin& builtin) { return problem_of({}, builtin); }

std::vector<Words> make_inputs(const Builtin& builtin) {
  return problem_of({.solves = false}, builtin).inputs;
}

std::vector<ElasticKernel> elastic_request(const Builtin& builtin, void* out,
                                           std::span<const void* const> inputs) {
  using enum Builtin::Kind;
  const int size = builtin.size;
  auto* const floats = static_cast<float*>(out);
  auto* const counts = static_cast<unsigned*>(out);
  const auto in = [&](std::size_t i) { return static_cast<const float*>(inputs[i]); };
  const auto index = [&](std::size_t i) { return static_cast<const int*>(inputs[i]); };
  switch (builtin.kind) {
    case saxpy: return {Saxpy{floats, in(0), in(1), 3, size}};
    case stencil: return {Stencil{floats, in(0), size}};
    case black_scholes: return {BlackScholes{floats, in(0), in(1), in(2), size}};
    case matmul: return {Matmul{floats, in(0), in(1), size}};
    case histogram:
      return {Clear{counts, Histogram::bins},
              Histogram{counts, static_cast<const unsigned*>(inputs[0]), size}};
    case spmv: return {Spmv{floats, index(0), index(1), in(2), in(3), size}};
    case nbody: return {Nbody{static_cast<Body*>(out), static_cast<const Body*>(inputs[0]), size}};
    default: return {};
  }
}

}  // namespace infill::kernels
