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

/// An alias of `CUevent` and `cudaEvent_t`.
using Event = CUevent_st*;
/// An alias of `CUfunction` and `cudaFunction_t`.
using Function = CUfunc_st*;
/// An alias of `CUstream` and `cudaStream_t`.
using Stream = CUstream_st*;

/// The configuration of a launch: what goes between `<<<` and `>>>`, without the stream. infill
/// never changes it.
struct Geometry {
  /// The size of the grid, in blocks.
  Dim3 grid{};
  /// The size of a block, in threads.
  Dim3 block{};
  /// The dynamic shared memory of each block.
  Bytes dynamic_shared = 0;
  /// The size of a cluster, in blocks. Leave it if the kernel has a cluster size compiled in.
  Dim3 cluster{};
  /// Whether this is a cooperative launch, which a kernel needs to synchronise its whole grid.
  bool cooperative = false;

  friend auto operator<=>(const Geometry&, const Geometry&) = default;
};

/// The amount of work of an elastic kernel, whose blocks and threads infill chooses. See
/// <infill/elastic.cuh>.
struct Extent {
  /// The number of work items. The kernel gets at most one thread per item, rounded up to whole
  /// blocks.
  std::int64_t items = 0;
  /// The most threads that a block may have. It must be a multiple of 32.
  std::uint32_t max_threads = 256;
  /// The dynamic shared memory that a block needs for each of its threads.
  Bytes shared_per_thread = 0;

  friend auto operator<=>(const Extent&, const Extent&) = default;
};

/// A kernel with its geometry and a copy of its arguments. Up to 32 pointers' worth of arguments
/// take no heap memory.
///
/// The function comes from `cudaGetFuncBySymbol` or `cuModuleGetFunction`, in the device's primary
/// context, and must stay loaded while the tenant lasts.
class KernelLaunch {
 public:
  /// Describes a launch with a fixed geometry. Each argument must have exactly the type of its
  /// parameter, since nothing is converted.
  template <class... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  KernelLaunch(Function function, Geometry geometry, Arguments... arguments)
      : function_(function), geometry_(geometry) {
    (add_argument(std::as_bytes(std::span(&arguments, 1))), ...);
  }

  /// Describes a launch whose grid and block size infill chooses. The kernel must be correct with
  /// any one-dimensional grid and any block of whole warps.
  template <class... Arguments>
  [[nodiscard]] static KernelLaunch elastic(Function function, Extent extent,
                                            Arguments... arguments) {
    KernelLaunch kernel(function, {}, arguments...);
    kernel.extent_ = extent;
    return kernel;
  }

  /// Appends a copy of one argument. Use this for arguments whose types are known only at run time.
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

  /// Returns the kernel's function.
  [[nodiscard]] Function function() const noexcept { return function_; }
  /// Returns the geometry. It has no meaning for an elastic kernel.
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  /// Returns the extent of an elastic kernel, or nullopt for any other.
  [[nodiscard]] const std::optional<Extent>& extent() const noexcept { return extent_; }

 private:
  // Each argument is stored as its size and then its bytes, padded to a multiple of 8.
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
