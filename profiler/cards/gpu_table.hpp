#pragma once

#include <optional>
#include <span>
#include <string>
#include <string_view>

#include <infill/gpu.hpp>

namespace infill {

inline constexpr int warp_size = 32;
inline constexpr int registers_per_sm = 65536;
inline constexpr int max_threads_per_block = 1024;
inline constexpr int max_sms = 4096;

/// The limits that every card of one compute capability shares.
struct Architecture {
  ComputeCapability capability;
  int threads_per_sm;
  int blocks_per_sm;
  Bytes shared_per_sm;
  int registers_per_block;
};

[[nodiscard]] std::span<const Architecture> architectures() noexcept;

/// Returns a card from the table, by a name such as "h100" or "a100-80gb".
/// @throws InputError for an unknown name. The message lists the known ones.
[[nodiscard]] GpuSpec find_gpu(std::string_view name);

/// The entry for `capability`, or the closest older one.
[[nodiscard]] const Architecture& architecture(ComputeCapability capability) noexcept;

/// Fills the fields that a recording or a driver left at zero: limits from the compute
/// capability, and rates from the table. Needs the compute capability and the SM count.
/// @throws InputError when the properties are not those of a supported card.
[[nodiscard]] GpuSpec complete_gpu(GpuSpec known);

/// The listed card that a partial description can only mean: by its name if there is one, and else
/// by its compute capability and SM count.
[[nodiscard]] std::optional<GpuSpec> recognise_gpu(const GpuSpec& known);

/// Whether times from one hold on the other. Variants of one model count as the same card.
[[nodiscard]] bool same_card(const GpuSpec& a, const GpuSpec& b) noexcept;

/// The peak, from the driver's attributes. Memory makes two transfers a cycle.
[[nodiscard]] constexpr double dram_gb_per_s(double memory_clock_khz, double bus_bits) noexcept {
  return 2 * memory_clock_khz * bus_bits / 8e6;
}

/// "9.0"
[[nodiscard]] std::string to_string(ComputeCapability capability);

/// Describes a card, like "NVIDIA H100 SXM (132 SMs, compute capability 9.0)".
[[nodiscard]] std::string describe(const GpuSpec& gpu);

}  // namespace infill
