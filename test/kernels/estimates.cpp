#include "test/kernels/estimates.hpp"

#include <algorithm>

#include "kernels/check/problem.hpp"
#include "kernels/launch/sweep.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/kernel_name.hpp"
#include "profiler/occupancy.hpp"
#include "profiler/profile/profile_ops.hpp"
#include "test/kernels/ptxas_report.hpp"
#include "test/kernels/thrust_launches.hpp"

namespace infill::test {
namespace {

using kernels::Builtin;
using namespace std::chrono_literals;

constexpr Micros shortest_kernel = 1.5us;  // This is the shortest in PyTorch's traces of an H100.
constexpr double lanes_per_sm = 128;
// The constants below are assumptions. A load or store costs as much as 4 instructions, because an
// SM has a quarter as many load/store units as FP32 lanes.
constexpr double load = 4;
constexpr double dram_cycles = 700;
constexpr double l2_cycles = 300;
// A step of `heat` is a shared store, a barrier, a shared load and three dependent operations.
constexpr double cycles_per_heat_step = 64;

struct Counts {
  double bytes = 0;
  double instructions = 0;
  double serial_cycles = 0;
};

// Returns the counts for one item in blocks of `threads` threads, as read from the kernel's source.
Counts item_counts(const kernels::ElasticKernel& kernel, double size, double threads) {
  using namespace kernels;
  if (std::holds_alternative<Saxpy>(kernel)) return {12, 16, dram_cycles};
  if (std::holds_alternative<Stencil>(kernel)) return {8, 50, dram_cycles + 100};
  if (std::holds_alternative<BlackScholes>(kernel)) return {20, 170, dram_cycles + 450};
  if (std::holds_alternative<Histogram>(kernel)) return {64, 64 * 2 * load, 4 * dram_cycles};
  if (std::holds_alternative<Spmv>(kernel))
    return {140, 48 * 4 * load, dram_cycles + (4 * (dram_cycles + l2_cycles))};
  if (std::holds_alternative<Nbody>(kernel)) return {32, 14 * size, 16 * size};
  if (std::holds_alternative<Matmul>(kernel)) {
    const double steps = size / Matmul::width;
    const double fetches = 1 + (Matmul::width * Matmul::width / threads);
    return {12, steps * load * (40 + (2 * fetches)), steps * (l2_cycles + 200 + (10 * fetches))};
  }
  return {8, 12, l2_cycles};
}

struct Times {
  Micros dram;
  Micros sms;
  Micros total;
};

Times times_of(Counts counts, const GpuSpec& gpu) {
  const Micros dram(counts.bytes / (gpu.dram_gb_per_s * 1e3));
  const Micros sms(counts.instructions / (gpu.sms * lanes_per_sm * gpu.clock_mhz));
  return {dram, sms,
          shortest_kernel + std::max({dram / gpu.sustained_dram_share, sms,
                                      Micros(counts.serial_cycles / gpu.clock_mhz)})};
}

// Returns an elastic kernel's times at the geometry `launch`. Fewer threads hide less latency. The
// knee between the throughput and latency limits is rounded, as in the scaling model.
Times times_of(const kernels::ElasticKernel& kernel, double size, const Footprint& launch,
               const GpuSpec& gpu) {
  const double items = std::visit([](const auto& one) { return one.items(); }, kernel);
  const auto threads = static_cast<double>(launch.block.count());
  const auto blocks = static_cast<double>(launch.grid.count());
  const Counts item = item_counts(kernel, size, threads);
  Times times = times_of({items * item.bytes, items * item.instructions}, gpu);
  const double tiles = std::ceil(items / threads);
  const double resident = std::min<double>(blocks, occupancy(launch, gpu).blocks_per_sm * gpu.sms);
  const double on_fullest_sm = std::min(std::ceil(blocks / gpu.sms) * std::ceil(tiles / blocks),
                                        std::ceil(tiles / std::min<double>(blocks, gpu.sms)));
  const double busy =
      std::max(times.dram / gpu.sustained_dram_share, times.sms * on_fullest_sm * gpu.sms / tiles)
          .count();
  const double waiting = std::ceil(tiles / resident) * item.serial_cycles / gpu.clock_mhz;
  times.total = shortest_kernel + Micros(std::cbrt(std::pow(busy, 3) + std::pow(waiting, 3)));
  return times;
}

Footprint compiled_footprint(const std::string& name, std::int64_t blocks) {
  const CompiledKernel& compiled = compiled_kernels().at(name);
  return {{static_cast<std::uint32_t>(blocks)},
          {kernels::block_threads},
          compiled.registers,
          compiled.static_shared};
}

class Estimator {
 public:
  explicit Estimator(const Builtin& builtin) : builtin_(builtin) {
    if (builtin.is_plain()) add_plain();
    if (builtin.is_thrust()) add_thrust();
    if (builtin.kind == Builtin::Kind::mlp) add_perceptron();
    for (const auto& kernel :
         kernels::elastic_request(builtin, nullptr, std::array<const void*, 4>{})) {
      add_elastic(kernel);
    }
    profile.busy = profile.kernel_time();
    predict_curves(profile);
  }

  Profile profile{
      .gpu = find_gpu("h100"),
      .source = Source::estimated,
      .requests = {{}},
      .warnings = {"times are estimated from operation and byte counts, not recorded on a card"}};

 private:
  KernelProfile& add(KernelKey key, const Times& times) {
    key.name = demangle(key.name);
    // CUPTI reports at least 16 registers.
    key.footprint.registers = std::max(key.footprint.registers, 16);
    const auto part = [&](Micros busy) { return std::round(100 * (busy / times.total)) / 100; };
    auto kernel = std::ranges::find(profile.kernels, key.name, &KernelProfile::name);
    if (kernel == profile.kernels.end()) {
      kernel = profile.kernels.insert(
          kernel, {.name = key.name,
                   .footprint = key.footprint,
                   .counters = {.dram = part(times.dram), .sm = part(times.sms)}});
    }
    std::vector<Step>& steps = profile.requests[0].steps;
    steps.push_back({StepKind::kernel, static_cast<std::uint32_t>(kernel - profile.kernels.begin()),
                     std::chrono::round<Duration>(times.total), steps.empty() ? 0us : 1us});
    ++kernel->launches;
    kernel->total += steps.back().duration;
    profile.span += steps.back().duration + steps.back().gap;
    return *kernel;
  }

  void add_plain() {
    const auto values = static_cast<double>(builtin_.values_per_launch());
    std::pair<std::string, Counts> kernel = {"infill_triad", {12 * values, values}};
    if (builtin_.kind == Builtin::Kind::quadratic) {
      kernel = {"infill_quadratic", {8 * values, values * builtin_.steps}};
    } else if (builtin_.kind == Builtin::Kind::heat) {
      kernel = {"infill_heat",
                {8 * values, 3 * values * builtin_.steps, cycles_per_heat_step * builtin_.steps}};
    }
    for (int launch = 0; launch < builtin_.launches; ++launch) {
      add({kernel.first, compiled_footprint(kernel.first, builtin_.size)},
          times_of(kernel.second, profile.gpu));
    }
  }

  void add_elastic(const kernels::ElasticKernel& kernel) {
    const auto [name, items] =
        std::visit([](const auto& one) { return std::pair(one.name, one.items()); }, kernel);
    const Footprint natural =
        compiled_footprint(name, ceil_div<std::int64_t>(items, kernels::block_threads));
    const auto times = [&](const Footprint& launch) {
      return times_of(kernel, builtin_.size, launch, profile.gpu);
    };
    KernelProfile& added = add({name, natural}, times(natural));
    if (!builtin_.is_elastic()) return;
    added.takes_item_range = true;
    added.elastic = kernels::sweep_geometry(natural, profile.gpu, [&](const Footprint& launch) {
      return Micros(std::chrono::round<Duration>(times(launch).total));
    });
  }

  // Adds Thrust's kernels. Those with only a few blocks are taken to move no data, because they
  // only set up other kernels or sum their partial results.
  void add_thrust() {
    const double values = builtin_.size;
    const ThrustCall call = call_thrust(builtin_);
    for (const KernelKey& kernel : call.kernels) {
      const auto is = [&](const char* part) { return kernel.name.find(part) != std::string::npos; };
      const bool only_reads = is("Reduce") || is("Histogram");
      const bool moves_data = !is("InitKernel") && kernel.footprint.grid.count() > 4;
      add(kernel, times_of(moves_data ? Counts{(only_reads ? 4 : 8) * values,
                                               (is("Sort") ? 100 : 1) * values}
                                      : Counts{},
                           profile.gpu));
    }
  }

  // Adds the kernels of `mlp`. cuBLAS chooses its kernel on the card, so the estimate uses the
  // footprint of one that it often chooses.
  void add_perceptron() {
    const int batch = builtin_.size;
    const int width = 4 * batch;
    const auto blocks = static_cast<std::uint32_t>(ceil_div(width, 128) * ceil_div(batch, 64));
    const double products = 1.0 * width * width * batch;
    const Counts counts{4.0 * width * (width + (2 * batch)), 1.25 * products,
                        1.25 * products / lanes_per_sm / std::min<double>(blocks, profile.gpu.sms)};
    for (int layer = 0; layer < builtin_.launches; ++layer) {
      add({"sgemm_128x64_nn", {{blocks}, {128}, 122, 12544}}, times_of(counts, profile.gpu));
      add_elastic(kernels::Relu{nullptr, width * batch});
    }
  }

  const Builtin& builtin_;
};

}  // namespace

Profile estimate_profile(const Builtin& builtin) { return Estimator(builtin).profile; }

}  // namespace infill::test
