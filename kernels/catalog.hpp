#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <infill/profile.hpp>

#include "kernels/launch/bodies.hpp"
#include "kernels/workloads/thrust_plugin.hpp"

namespace infill::kernels {

/// A built-in workload. This much is known without a CUDA toolkit.
struct Builtin {
  enum class Kind : std::uint8_t {
    // Plain kernels.
    triad,
    quadratic,
    heat,
    // Elastic kernels.
    saxpy,
    stencil,
    black_scholes,
    matmul,
    histogram,
    spmv,
    nbody,
    // Closures of Thrust calls.
    sort,
    scan,
    reduce,
    // A graph of cuBLAS calls.
    mlp,
  };

  std::string_view name;
  Kind kind;
  /// Of a plain kernel, its blocks. Of a square, its side. Of the perceptron, its batch, which is a
  /// quarter of its width. Of any other, its items.
  int size;
  int launches = 1;  ///< Of a plain kernel in one request; of the perceptron, its layers.
  int steps = 0;

  [[nodiscard]] constexpr bool is_plain() const noexcept { return kind < Kind::saxpy; }
  [[nodiscard]] constexpr bool is_elastic() const noexcept {
    return kind >= Kind::saxpy && kind < Kind::sort;
  }
  [[nodiscard]] constexpr bool is_thrust() const noexcept {
    return kind >= Kind::sort && kind < Kind::mlp;
  }

  [[nodiscard]] constexpr bool is_large() const noexcept {
    return !name.ends_with("-small") && !name.ends_with("-tiny");
  }

  /// Of a plain kernel.
  [[nodiscard]] constexpr std::size_t values_per_launch() const noexcept {
    return static_cast<std::size_t>(size) * block_threads *
           (kind == Kind::heat ? 1 : values_per_thread);
  }
};

/// The large size fills an H100, and the small one leaves most of it idle. The tiny one checks the
/// path quickly: under a sanitizer, or on the test driver.
inline constexpr auto builtins = [] {
  using enum Builtin::Kind;
  return std::to_array<Builtin>({
      {"saxpy", saxpy, 1 << 25},
      {"saxpy-small", saxpy, 1 << 16},
      {"saxpy-tiny", saxpy, 1000},
      {"stencil", stencil, 6144},
      {"stencil-small", stencil, 256},
      {"stencil-tiny", stencil, 30},
      {"black-scholes", black_scholes, 1 << 23},
      {"black-scholes-small", black_scholes, 1 << 16},
      {"black-scholes-tiny", black_scholes, 700},
      {"matmul", matmul, 1024},
      {"matmul-small", matmul, 128},
      {"matmul-tiny", matmul, 32},
      {"histogram", histogram, 1 << 21},
      {"histogram-small", histogram, 1 << 14},
      {"histogram-tiny", histogram, 300},
      {"spmv", spmv, 1 << 20},
      {"spmv-small", spmv, 1 << 14},
      {"spmv-tiny", spmv, 300},
      {"nbody", nbody, 1 << 16},
      {"nbody-small", nbody, 1 << 11},
      {"nbody-tiny", nbody, 70},
      {"sort", sort, 1 << 22},
      {"sort-small", sort, 1 << 16},
      {"scan", scan, 1 << 22},
      {"scan-small", scan, 1 << 16},
      {"reduce", reduce, 1 << 24},
      {"reduce-small", reduce, 1 << 16},
      {"mlp", mlp, 512, 4},
      {"mlp-small", mlp, 64, 4},
      {"mlp-tiny", mlp, 2, 4},
      {"triad", triad, 8192, 4},
      {"triad-tiny", triad, 2, 2},
      {"quadratic", quadratic, 1024, 4, 1024},
      {"quadratic-tiny", quadratic, 1, 2, 8},
      {"heat", heat, 8, 4, 2048},
      {"heat-tiny", heat, 2, 2, 4},
  });
}();

/// @throws InputError listing the known names.
[[nodiscard]] const Builtin& find_builtin(std::string_view name);

/// Returns the workload of the same kind in its smallest size.
[[nodiscard]] const Builtin& smallest_like(const Builtin& builtin) noexcept;

/// Of a workload that `is_thrust`.
[[nodiscard]] constexpr ThrustAlgorithm thrust_algorithm(const Builtin& builtin) noexcept {
  if (builtin.kind == Builtin::Kind::sort) return ThrustAlgorithm::sort;
  return builtin.kind == Builtin::Kind::scan ? ThrustAlgorithm::scan : ThrustAlgorithm::reduce;
}

/// The checked-in profile, from kernels/profiles/.
[[nodiscard]] Profile builtin_profile(const Builtin& builtin);

}  // namespace infill::kernels
