#pragma once

#include <algorithm>
#include <array>
#include <cstddef>
#include <cstdint>
#include <cstring>
#include <memory>
#include <optional>
#include <span>
#include <type_traits>
#include <vector>

#include <infill/footprint.hpp>
#include <infill/item_range.hpp>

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
  friend bool operator==(const Geometry&, const Geometry&) = default;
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
  friend bool operator==(const Extent&, const Extent&) = default;
};

/// As much of an argument's type as can be checked against a kernel's name.
struct ArgumentType {
  enum class Kind : std::uint8_t {
    /// A class, or a value whose type is not known. It is accepted for any parameter of its size.
    other,
    integer,
    floating,
    pointer,
    /// `unsigned long long`, which is an integer, and also the driver's `CUdeviceptr`.
    integer_or_pointer,
    /// An `ItemRange`.
    item_range,
  };

  /// Describes the type `T`.
  template <class T>
  [[nodiscard]] static constexpr ArgumentType of() noexcept {
    using Target = std::remove_pointer_t<T>;
    if constexpr (std::is_pointer_v<T> && std::is_arithmetic_v<Target>) {
      return {Kind::pointer, std::is_integral_v<Target> ? Kind::integer : Kind::floating,
              sizeof(Target)};
    } else if constexpr (std::is_pointer_v<T> || std::is_null_pointer_v<T>) {
      return {Kind::pointer};
    } else if constexpr (std::is_same_v<T, unsigned long long>) {
      return {Kind::integer_or_pointer};
    } else if constexpr (std::is_same_v<T, ItemRange>) {
      return {Kind::item_range};
    } else if constexpr (std::is_integral_v<T> || std::is_enum_v<T>) {
      return {Kind::integer};
    } else {
      return {std::is_floating_point_v<T> ? Kind::floating : Kind::other};
    }
  }

  Kind kind = Kind::other;
  /// For a pointer to a number, the kind of that number and its size in bytes.
  Kind target = Kind::other;
  std::uint16_t target_size = 0;
};

/// A kernel with its geometry and a copy of its arguments. Up to 32 pointers' worth of arguments
/// take no heap memory.
class KernelLaunch {
 public:
  /// Describes a launch of a `__global__` function, and converts the arguments as `<<<>>>` does:
  ///
  ///     KernelLaunch(add, {{8}, {256}}, values, 2)  // add<<<8, 256>>>(values, 2)
  ///
  /// Outside a .cu file, include <cuda_runtime_api.h> and link the CUDA runtime.
  template <class... Parameters>
  KernelLaunch(void (*kernel)(Parameters...), Geometry geometry,
               std::type_identity_t<Parameters>... arguments)
      : symbol_(reinterpret_cast<const void*>(kernel)),
        find_function_(&find_function<decltype(kernel)>),
        geometry_(geometry) {
    // The compiler has checked the types, so only an `ItemRange` needs to be recognised later.
    (add_argument(
         std::as_bytes(std::span(std::addressof(arguments), 1)),
         std::is_same_v<Parameters, ItemRange> ? ArgumentType::of<ItemRange>() : ArgumentType{}),
     ...);
  }

  /// Describes a launch of a function from `cuModuleGetFunction` or `cudaGetFuncBySymbol`. The
  /// function must be of the device's primary context, and stay loaded while the tenant lasts.
  ///
  /// Nothing is converted, so each argument must have its parameter's type. `submit` refuses a
  /// wrong size, and a type that the kernel's name shows to be wrong. The name of an `extern "C"`
  /// kernel shows no types.
  template <class... Arguments>
    requires(std::is_trivially_copyable_v<Arguments> && ...)
  KernelLaunch(Function function, Geometry geometry, Arguments... arguments)
      : function_(function), geometry_(geometry) {
    (add_argument(std::as_bytes(std::span(&arguments, 1)), ArgumentType::of<Arguments>()), ...);
  }

  /// Describes a launch whose grid and block size infill chooses. The kernel must be correct with
  /// any one-dimensional grid and any block of whole warps. The arguments are treated as in the
  /// constructors.
  ///
  /// One argument may be an `ItemRange` of `extent.items` items. infill may then launch the kernel
  /// several times, with a part of that range each time.
  template <class... Parameters>
  [[nodiscard]] static KernelLaunch elastic(void (*kernel)(Parameters...), Extent extent,
                                            std::type_identity_t<Parameters>... arguments) {
    KernelLaunch launch(kernel, {}, arguments...);
    launch.extent_ = extent;
    return launch;
  }
  template <class... Arguments>
  [[nodiscard]] static KernelLaunch elastic(Function function, Extent extent,
                                            Arguments... arguments) {
    KernelLaunch launch(function, {}, arguments...);
    launch.extent_ = extent;
    return launch;
  }

  /// Appends a copy of one argument. Use this for arguments whose types are known only at run time.
  void add_argument(std::span<const std::byte> argument, ArgumentType type = {}) {
    const std::size_t end = used_ + record_size(argument.size());
    if (end > inline_.size()) {
      if (spilled_.empty()) spilled_.assign(inline_.begin(), inline_.end());
      spilled_.resize(end);
    }
    std::byte* const record = (spilled_.empty() ? inline_.data() : spilled_.data()) + used_;
    const Header header{static_cast<std::uint32_t>(argument.size()), type};
    std::memcpy(record, &header, sizeof header);
    std::ranges::copy(argument, record + sizeof header);
    used_ = end;
  }

  /// Calls `visit` with the bytes of each argument in turn.
  template <class Visit>
  void for_each_argument(Visit visit) const {
    for_each_record([&](std::span<const std::byte> bytes, ArgumentType) { visit(bytes); });
  }

  /// Returns the kernel's function, or null for a launch that was made from a `__global__` one.
  [[nodiscard]] Function function() const noexcept { return function_; }
  /// Returns the address of the `__global__` function that the launch was made from, or null.
  [[nodiscard]] const void* symbol() const noexcept { return symbol_; }
  /// Returns the geometry. It has no meaning for an elastic kernel.
  [[nodiscard]] const Geometry& geometry() const noexcept { return geometry_; }
  /// Returns the extent of an elastic kernel, or nullopt for any other.
  [[nodiscard]] const std::optional<Extent>& extent() const noexcept { return extent_; }
  /// Returns whether one of the arguments was given as an `ItemRange`.
  [[nodiscard]] bool has_item_range() const noexcept {
    bool found = false;
    for_each_record([&](std::span<const std::byte>, ArgumentType type) {
      found |= type.kind == ArgumentType::Kind::item_range;
    });
    return found;
  }

 private:
  friend class FunctionTable;

  // Each argument is stored as a header and then its bytes, padded to a multiple of 8.
  struct Header {
    std::uint32_t size;
    ArgumentType type;
  };

  static constexpr std::size_t record_size(std::size_t size) noexcept {
    return sizeof(Header) + ((size + 7) / 8 * 8);
  }

  template <class Visit>
  void for_each_record(Visit visit) const {
    const std::byte* const bytes = spilled_.empty() ? inline_.data() : spilled_.data();
    for (std::size_t at = 0; at < used_;) {
      Header header{};
      std::memcpy(&header, bytes + at, sizeof header);
      visit(std::span(bytes + at + sizeof header, header.size), header.type);
      at += record_size(header.size);
    }
  }

  // Only the program's own CUDA runtime knows its kernels, so this call is compiled into the
  // program. The argument's type depends on `Kernel` so that only a program which uses this
  // function needs CUDA's headers.
  template <class Kernel>
  static int find_function(Function* function, const void* symbol) {
    using Result = std::enable_if_t<std::is_pointer_v<Kernel>, Function*>;
    return cudaGetFuncBySymbol(static_cast<Result>(function), symbol);
  }

  Function function_ = nullptr;
  // A `__global__` function has another handle on each GPU, so `submit` looks the handle up.
  const void* symbol_ = nullptr;
  int (*find_function_)(Function*, const void*) = nullptr;
  Geometry geometry_;
  std::optional<Extent> extent_;
  std::size_t used_ = 0;
  alignas(8) std::array<std::byte, 512> inline_{};
  std::vector<std::byte> spilled_;
};

}  // namespace infill
