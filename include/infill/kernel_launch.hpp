#pragma once

#include <array>
#include <cstddef>
#include <cstring>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <infill/footprint.hpp>

struct CUevent_st;
struct CUfunc_st;
struct CUstream_st;

namespace infill {

using Event = CUevent_st*;    ///< `CUevent` and `cudaEvent_t`.
using Function = CUfunc_st*;  ///< `CUfunction` and `cudaFunction_t`.
using Stream = CUstream_st*;  ///< `CUstream` and `cudaStream_t`.

/// What goes between `<<<` and `>>>`, less the stream. infill never changes it.
struct Geometry {
  Dim3 grid{};
  Dim3 block{};
  Bytes dynamic_shared = 0;
  Dim3 cluster{};            ///< In blocks, unless the kernel has it compiled in.
  bool cooperative = false;  ///< For a kernel that synchronises its whole grid.

  friend auto operator<=>(const Geometry&, const Geometry&) = default;
};

/// The size of an elastic kernel's work. See <infill/elastic.cuh>.
struct Extent {
  std::int64_t items = 0;           ///< It is given at most a thread for each, in whole blocks.
  std::uint32_t max_threads = 256;  ///< In a block; a multiple of 32.
  Bytes shared_per_thread = 0;      ///< Dynamic shared memory.

  friend auto operator<=>(const Extent&, const Extent&) = default;
};

/// A kernel with its geometry and a copy of its arguments. Up to 32 pointers' worth of arguments
/// take no heap memory.
///
/// The function comes from `cudaGetFuncBySymbol` or `cuModuleGetFunction`, in the device's primary
/// context, and must stay loaded while the tenant lasts.
class KernelLaunch {
 public:
  /// Each argument must have its parameter's own type: nothing is converted.
  template <class... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  KernelLaunch(Function function, Geometry geometry, Arguments... arguments)
      : function_(function), geometry_(geometry) {
    (add_argument(std::as_bytes(std::span(&arguments, 1))), ...);
  }

  /// Of a kernel that is correct at any one-dimensional grid and any block of whole warps. The
  /// packer chooses both.
  template <class... Arguments>
  [[nodiscard]] static KernelLaunch elastic(Function function, Extent extent,
                                            Arguments... arguments) {
    KernelLaunch kernel(function, {}, arguments...);
    kernel.extent_ = extent;
    return kernel;
  }

  /// For arguments whose types are known only at run time.
  void add_argument(std::span<const std::byte> argument);

  /// Calls `visit` with the bytes of each argument in turn.
  template <class Visit>
  void for_each_argument(Visit visit) const {
    const std::byte* const bytes = spilled_.empty() ? inline_.data() : spilled_.data();
    for (std::size_t at = 0; at < used_;) {
      std::size_t size = 0;
      std::memcpy(&size, bytes + at, sizeof size);
      visit(std::span(bytes + at + sizeof size, size));
      at += record_size(size);
    }
  }

  [[nodiscard]] Function function() const noexcept { return function_; }
  /// Of a kernel that is not elastic.
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  /// Of one that is.
  [[nodiscard]] const std::optional<Extent>& extent() const noexcept { return extent_; }

 private:
  // An argument is kept as its size and then its bytes, padded to 8.
  static constexpr std::size_t record_size(std::size_t size) noexcept {
    return sizeof size + ((size + 7) / 8 * 8);
  }

  Function function_;
  Geometry geometry_;
  std::optional<Extent> extent_;
  std::size_t used_ = 0;
  alignas(8) std::array<std::byte, 512> inline_{};
  std::vector<std::byte> spilled_;
};

}  // namespace infill
