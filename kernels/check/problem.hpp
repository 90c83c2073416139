#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "kernels/catalog.hpp"
#include "kernels/workloads/suite.hpp"

namespace infill::kernels {

/// Bit patterns, of floats or of integers.
using Words = std::vector<std::uint32_t>;

/// An output, and how closely another must match it.
struct Answer {
  Words words;
  /// If not 0, they are floats that may be off by this part of the largest.
  double tolerance = 0;

  [[nodiscard]] std::size_t count_wrong(std::span<const std::uint32_t> actual) const;
};

/// A workload's inputs, and what the CPU reference makes of them.
struct Problem {
  std::vector<Words> inputs;
  Answer answer;
};

[[nodiscard]] Problem make_problem(const Builtin& builtin);

/// Returns the same inputs without running the reference.
[[nodiscard]] std::vector<Words> make_inputs(const Builtin& builtin);

using ElasticKernel =
    std::variant<Saxpy, Stencil, BlackScholes, Matmul, Histogram, Spmv, Nbody, Clear, Relu>;

/// The launches of an elastic workload's request, given where its problem's inputs are.
[[nodiscard]] std::vector<ElasticKernel> elastic_request(const Builtin& builtin, void* out,
                                                         std::span<const void* const> inputs);

}  // namespace infill::kernels
