#pragma once

#include <cstdint>
#include <span>
#include <variant>
#include <vector>

#include "kernels/catalog.hpp"
#include "kernels/workloads/suite.hpp"

namespace infill::kernels {

/// `Words` holds the bit patterns of floats or of integers.
using Words = std::vector<std::uint32_t>;

/// An `Answer` is an expected output, with the tolerance for matching it.
struct Answer {
  Words words;
  /// The error allowed in each float, as a fraction of the largest magnitude in `words`. With 0,
  /// every bit must match.
  double tolerance = 0;

  [[nodiscard]] std::size_t count_wrong(std::span<const std::uint32_t> actual) const;
};

/// A `Problem` holds a workload's inputs, and the answer that the CPU reference computes from them.
struct Problem {
  std::vector<Words> inputs;
  Answer answer;
};

[[nodiscard]] Problem make_problem(const Builtin& builtin);

/// Returns the inputs of `make_problem` without running the CPU reference.
[[nodiscard]] std::vector<Words> make_inputs(const Builtin& builtin);

using ElasticKernel =
    std::variant<Saxpy, Stencil, BlackScholes, Matmul, Histogram, Spmv, Nbody, Clear, Relu>;

/// Returns the kernels of one request, bound to the buffers `out` and `inputs`. The result is empty
/// unless the workload is elastic.
[[nodiscard]] std::vector<ElasticKernel> elastic_request(const Builtin& builtin, void* out,
                                                         std::span<const void* const> inputs);

}  // namespace infill::kernels
