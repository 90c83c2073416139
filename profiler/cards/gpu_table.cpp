#include "profiler/cards/gpu_table.hpp"

#include <algorithm>
#include <array>
#include <cmath>
#include <tuple>
#include <vector>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"

namespace infill {
namespace {

// clang-format off
constexpr auto architecture_table = std::to_array<Architecture>({
    // cc     threads blocks shared    registers per block
    {{5, 0},  2048,   32,    64 * KiB,  65536},
    {{5, 2},  2048,   32,    96 * KiB,  65536},
    {{5, 3},  2048,   32,    64 * KiB,  32768},
    {{6, 0},  2048,   32,    64 * KiB,  65536},
    {{6, 1},  2048,   32,    96 * KiB,  65536},
    {{6, 2},  2048,   32,    64 * KiB,  32768},
    {{7, 0},  2048,   32,    96 * KiB,  65536},
    {{7, 2},  2048,   32,    96 * KiB,  65536},
    {{7, 5},  1024,   16,    64 * KiB,  65536},
    {{8, 0},  2048,   32,    164 * KiB, 65536},
    {{8, 6},  1536,   16,    100 * KiB, 65536},
    {{8, 7},  1536,   16,    164 * KiB, 65536},
    {{8, 9},  1536,   24,    100 * KiB, 65536},
    {{9, 0},  2048,   32,    228 * KiB, 65536},
    {{10, 0}, 2048,   32,    228 * KiB, 65536},
    {{10, 1}, 1536,   24,    228 * KiB, 65536},
    {{10, 3}, 2048,   32,    228 * KiB, 65536},
    {{11, 0}, 1536,   24,    228 * KiB, 65536},
    {{12, 0}, 1536,   24,    100 * KiB, 65536},
    {{12, 1}, 1536,   24,    100 * KiB, 65536},
});

struct Card {
  std::string_view key;
  std::string_view model;  // A part of the name that the driver reports.
  std::string_view name;
  ComputeCapability capability;
  int sms;
  int mhz;
  int gb_per_s;
  int l2_mib;
  int memory_gib;
};

constexpr auto cards = std::to_array<Card>({
    {"k2200",     "K2200", "Quadro K2200",     {5, 0},  5,   1124, 80,   2,   4},
    {"v100",      "V100",  "Tesla V100 SXM2",  {7, 0},  80,  1530, 898,  6,   16},
    {"t4",        "T4",    "Tesla T4",         {7, 5},  40,  1590, 320,  4,   16},
    {"a100-80gb", "A100",  "NVIDIA A100 80GB", {8, 0},  108, 1410, 2039, 40,  80},
    {"a100-40gb", "A100",  "NVIDIA A100 40GB", {8, 0},  108, 1410, 1555, 40,  40},
    {"a30",       "A30",   "NVIDIA A30",       {8, 0},  56,  1440, 933,  24,  24},
    {"a10",       "A10",   "NVIDIA A10",       {8, 6},  72,  1695, 600,  6,   24},
    {"a4000",     "A4000", "NVIDIA RTX A4000", {8, 6},  48,  1560, 448,  4,   16},
    {"l4",        "L4",    "NVIDIA L4",        {8, 9},  58,  2040, 300,  48,  24},
    {"l40s",      "L40S",  "NVIDIA L40S",      {8, 9},  142, 2520, 864,  96,  48},
    {"rtx4090",   "4090",  "NVIDIA RTX 4090",  {8, 9},  128, 2520, 1008, 72,  24},
    {"h100",      "H100",  "NVIDIA H100 SXM",  {9, 0},  132, 1980, 3352, 50,  80},
    {"h200",      "H200",  "NVIDIA H200",      {9, 0},  132, 1980, 4800, 60,  141},
    {"b200",      "B200",  "NVIDIA B200",      {10, 0}, 148, 1965, 7672, 126, 180},
});
// clang-format on

bool is_model(const GpuSpec& gpu, const Card& card) {
  return gpu.capability == card.capability && gpu.sms == card.sms &&
         gpu.name.find(card.model) != std::string::npos;
}

// Returns the table's entry for `gpu` if it has one. Otherwise returns the card of the same class
// that is nearest in generation and then in size. The threads per SM give the class, since they
// tell cards with HBM from cards with GDDR.
const Card& most_similar(const GpuSpec& gpu) {
  const auto generation = [](ComputeCapability cc) { return (cc.major * 10) + cc.minor; };
  return *std::ranges::min_element(cards, {}, [&](const Card& card) {
    return std::tuple(!is_model(gpu, card),
                      architecture(card.capability).threads_per_sm != gpu.threads_per_sm,
                      std::abs(generation(card.capability) - generation(gpu.capability)),
                      std::abs(card.sms - gpu.sms), std::abs((card.memory_gib * GiB) - gpu.memory));
  });
}

// Reduces a card's name to a key, so that "RTX A4000", "rtx-a4000" and "a4000" are equal.
std::string normalised(std::string_view name) {
  std::string key = lowercase(name);
  std::erase_if(key, [](char c) { return c == '-' || c == '_' || c == ' '; });
  for (const std::string_view prefix : {"nvidia", "tesla", "quadro", "geforce", "rtx"}) {
    if (key.starts_with(prefix)) key.erase(0, prefix.size());
  }
  return key;
}

GpuSpec spec_of(const Card& card) {
  return complete_gpu({.name = std::string(card.name),
                       .capability = card.capability,
                       .sms = card.sms,
                       .memory = card.memory_gib * GiB});
}

// Returns whether `name` means this card. "NVIDIA A100-SXM4-40GB" is the A100 40GB, but an A10G is
// not an A10, and an H100 PCIe is not an H100 SXM.
bool is_named(const Card& card, std::string name) {
  std::ranges::replace(name, '-', ' ');
  const auto has = [padded = " " + lowercase(name) + " "](std::string_view word) {
    return padded.find(" " + lowercase(word) + " ") != std::string::npos;
  };
  const auto other_sizes = {"laptop", "mig", "nvl", "d",
                            card.capability.major >= 9 ? "pcie" : "mobile"};
  const auto dash = card.key.find('-');
  return has(card.model) && std::ranges::none_of(other_sizes, has) &&
         (dash == std::string_view::npos || has(card.key.substr(dash + 1)));
}

template <class T>
void fill(T& field, T fallback) {
  if (field == T{}) field = fallback;
}

}  // namespace

std::span<const Architecture> architectures() noexcept { return architecture_table; }

const Architecture& architecture(ComputeCapability capability) noexcept {
  const auto* const newer =
      std::ranges::upper_bound(architecture_table, capability, {}, &Architecture::capability);
  return newer == architecture_table.begin() ? *newer : *std::prev(newer);
}

GpuSpec complete_gpu(GpuSpec known) {
  const Architecture& limits = architecture(known.capability);
  fill(known.threads_per_sm, limits.threads_per_sm);
  fill(known.blocks_per_sm, limits.blocks_per_sm);
  fill(known.shared_per_sm, limits.shared_per_sm);

  const auto within = [](auto value, double low, double high) {
    return static_cast<double>(value) >= low && static_cast<double>(value) <= high;
  };
  if (!within(known.capability.major, 5, 99) || !within(known.capability.minor, 0, 9) ||
      !within(known.sms, 1, max_sms) || !within(known.threads_per_sm, 1024, 8192) ||
      !within(known.blocks_per_sm, 1, 64) || !within(known.shared_per_sm, 16 * KiB, 16 * MiB) ||
      !within(known.memory, 0, 1e15) || !within(known.l2, 0, 1e12) ||
      !within(known.clock_mhz, 0, 1e5) || !within(known.dram_gb_per_s, 0, 1e6)) {
    throw InputError(fmt::format(
        "the properties of \"{}\" (compute capability {}, {} SMs) are not those of an NVIDIA card "
        "of compute capability 5.0 or later",
        known.name, to_string(known.capability), known.sms));
  }

  const Card& card = most_similar(known);
  const double size = static_cast<double>(known.sms) / card.sms;
  known.rates_assumed |= known.dram_gb_per_s == 0 && !is_model(known, card);
  fill(known.clock_mhz, static_cast<double>(card.mhz));
  fill(known.dram_gb_per_s, std::ceil(card.gb_per_s * size));
  fill(known.l2, static_cast<Bytes>(std::ceil(card.l2_mib * size)) * MiB);
  return known;
}

GpuSpec find_gpu(std::string_view name) {
  const std::string wanted = normalised(name);
  std::vector<std::string_view> keys;
  for (const Card& card : cards) {
    if (wanted == normalised(card.key) || wanted == normalised(card.name)) {
      return spec_of(card);
    }
    keys.push_back(card.key);
  }
  throw InputError(unknown_name("device", name, keys));
}

std::optional<GpuSpec> recognise_gpu(const GpuSpec& known) {
  const auto fits = [&](const Card& card) {
    return known.name.empty() ? card.capability == known.capability && card.sms == known.sms
                              : is_named(card, known.name);
  };
  if (std::ranges::count_if(cards, fits) != 1) return std::nullopt;
  GpuSpec gpu = spec_of(*std::ranges::find_if(cards, fits));
  if (!known.name.empty()) gpu.name = known.name;
  return gpu;
}

bool same_card(const GpuSpec& a, const GpuSpec& b) noexcept {
  return a.capability == b.capability && a.sms == b.sms &&
         (a.rates_assumed || b.rates_assumed ||
          std::abs(a.dram_gb_per_s - b.dram_gb_per_s) <= 0.05 * a.dram_gb_per_s);
}

std::string to_string(ComputeCapability capability) {
  return fmt::format("{}.{}", capability.major, capability.minor);
}

std::string describe(const GpuSpec& gpu) {
  return fmt::format("{} ({} SMs, compute capability {})", printable(gpu.name), gpu.sms,
                     to_string(gpu.capability));
}

}  // namespace infill
