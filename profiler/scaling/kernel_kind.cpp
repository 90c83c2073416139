#include "profiler/scaling/kernel_kind.hpp"

#include <algorithm>
#include <charconv>
#include <initializer_list>
#include <string>

#include "base/text.hpp"
#include "profiler/kernel_name.hpp"

namespace infill {
namespace {

bool mentions(std::string_view name, std::initializer_list<std::string_view> words) {
  return std::ranges::any_of(words,
                             [&](auto word) { return name.find(word) != std::string_view::npos; });
}

// Returns the area of the first pair of numbers that could be a tile's sides, such as 128x64 in
// "ampere_sgemm_128x64_tn", or 0 if there is no such pair.
int tile_elements(std::string_view name) {
  const auto is_side = [](int side) { return side >= 16 && side <= 512; };
  const char* const end = name.data() + name.size();
  for (const char* at = name.data(); at < end;) {
    int rows = 0;
    int columns = 0;
    const char* const after = std::from_chars(at, end, rows).ptr;
    if (after != at && after != end && *after == 'x') std::from_chars(after + 1, end, columns);
    if (is_side(rows) && is_side(columns)) return rows * columns;
    at = std::max(after, at + 1);
  }
  return 0;
}

}  // namespace

KernelKind kernel_kind(std::string_view name) {
  // Namespaces and parameter types mislead: a cuDNN kernel that changes a layout is no convolution.
  const std::string full = lowercase(short_name(name));
  const std::string_view base = std::string_view(full).substr(0, full.find('<'));
  // CUTLASS names every kernel `Kernel`, and says what it does in the template argument.
  const bool wrapper = base == "kernel" || base == "kernel2" || base == "device_kernel";
  const std::string_view descriptive = wrapper ? std::string_view(full) : base;

  using enum KernelKind::Family;
  if (mentions(descriptive, {"gemv", "vectorized_elementwise", "triad", "axpy", "memcpy", "memset",
                             "triton_poi_"})) {
    return {.family = streaming};
  }
  if (mentions(descriptive, {"gemm", "xmma", "cutlass", "nvjet", "matmul", "scudnn", "8cudnn",
                             "4cudnn", "conv_", "conv2d", "conv3d", "convol", "fprop", "dgrad",
                             "wgrad", "flash", "fmha", "attention", "triton_tem_"})) {
    return {.family = matrix, .tile_elements = tile_elements(descriptive)};
  }
  return {};
}

}  // namespace infill
