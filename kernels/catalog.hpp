#pragma once

#include <array>
#include <cstdint>
#include <string_view>

#include <infill/profile.hpp>

#include "kernels/launch/bodies.hpp"
#include "kernels/workloads/thrust_plugin.hpp"

namespace infill::kernels {

/// A `Builtin` names a built-in workload and gives its size. Using one needs no CUDA toolkit.
struct Builtin {
  enum class Kind : std::uint8_t {
    // These are plain kernels, which have a fixed geometry.
    triad,
    quadratic,
    heat,
    // These are elastic kernels.
    saxpy,
    stencil,
    black_scholes,
    matmul,
    histogram,
    spmv,
    nbody,
    // These are closures of Thrust calls.
    sort,
    scan,
    reduce,
    // This multilayer perceptron is a graph of cuBLAS calls.
    mlp,
  };

  std::string_view name;
  Kind kind;
  /// The problem's size: the number of blocks for a plain kernel, the side for `stencil` and
  /// `matmul`, the batch for `mlp` (whose width is four times that), and the number of items for
  /// the others.
  int size;
  int launches = 1;  ///< The launches in one request of a plain kernel, or the layers of `mlp`.
  int steps = 0;     ///< The iterations in one launch of `quadratic` or `heat`.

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

  /// Returns the number of values that one launch of a plain kernel writes.
  [[nodiscard]] constexpr std::size_t values_per_launch() const noexcept {
    return static_cast<std::size_t>(size) * block_threads *
           (kind == Kind::heat ? 1 : values_per_thread);
  }
};

/// Lists every built-in workload. The large size, which has no suffix, fills an H100. The small
/// size leaves most of an H100 idle. The tiny size is for quick checks under a sanitizer or on the
/// test driver.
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

/// @throws InputError, which lists the known names, if no workload has this name.
[[nodiscard]] const Builtin& find_builtin(std::string_view name);

/// Returns the workload of the same kind in its smallest size.
[[nodiscard]] const Builtin& smallest_like(const Builtin& builtin) noexcept;

/// Returns the algorithm of a workload for which `is_thrust()` is true.
[[nodiscard]] constexpr ThrustAlgorithm thrust_algorithm(const Builtin& builtin) noexcept {
  if (builtin.kind == Builtin::Kind::sort) return ThrustAlgorithm::sort;
  return builtin.kind == Builtin::Kind::scan ? ThrustAlgorithm::scan : ThrustAlgorithm::reduce;
}

/// Returns the workload's checked-in profile, which is embedded from kernels/profiles/.
[[nodiscard]] Profile builtin_profile(const Builtin& builtin);

}  // namespace infill::kernels
