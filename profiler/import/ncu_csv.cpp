#include <algorithm>
#include <charconv>
#include <map>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "base/units.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "profiler/import/csv_formats.hpp"
#include "profiler/kernel_name.hpp"

namespace infill {
namespace {

enum class Metric : std::uint8_t {
  duration,
  registers,
  static_shared,
  dynamic_shared,
  blocks,
  threads,
  dram,
  sm,
  l2_busy,
  l1_busy,
  issue,
  fma,
  fp64,
  sms,
  major,
  minor,
  clock,
  memory_clock,
  memory_bus,
  l2,
};

// Looks a metric up by its label on the details page or by its raw name. The details page also uses
// raw names under --metrics.
std::optional<Metric> metric_named(std::string_view name) {
  static const std::map<std::string, Metric> metrics = {
      {"duration", Metric::duration},
      {"gpu__time_duration.sum", Metric::duration},
      {"registers per thread", Metric::registers},
      {"launch__registers_per_thread", Metric::registers},
      {"static shared memory per block", Metric::static_shared},
      {"launch__shared_mem_per_block_static", Metric::static_shared},
      {"dynamic shared memory per block", Metric::dynamic_shared},
      {"launch__shared_mem_per_block_dynamic", Metric::dynamic_shared},
      {"launch__grid_size", Metric::blocks},
      {"grid size", Metric::blocks},
      {"launch__block_size", Metric::threads},
      {"block size", Metric::threads},
      {"dram throughput", Metric::dram},
      {"sol dram", Metric::dram},
      {"gpu__dram_throughput.avg.pct_of_peak_sustained_elapsed", Metric::dram},
      {"dram__throughput.avg.pct_of_peak_sustained_elapsed", Metric::dram},
      {"compute (sm) throughput", Metric::sm},
      {"compute (sm) [%]", Metric::sm},
      {"sm [%]", Metric::sm},
      {"sm__throughput.avg.pct_of_peak_sustained_elapsed", Metric::sm},
      {"l2 cache throughput", Metric::l2_busy},
      {"lts__throughput.avg.pct_of_peak_sustained_elapsed", Metric::l2_busy},
      {"l1/tex cache throughput", Metric::l1_busy},
      {"l1tex__throughput.avg.pct_of_peak_sustained_active", Metric::l1_busy},
      {"issue slots busy", Metric::issue},
      {"sm__inst_issued.avg.pct_of_peak_sustained_active", Metric::issue},
      {"sm__pipe_fma_cycles_active.avg.pct_of_peak_sustained_active", Metric::fma},
      {"sm__pipe_fp64_cycles_active.avg.pct_of_peak_sustained_active", Metric::fp64},
      {"# sms", Metric::sms},
      {"device__attribute_multiprocessor_count", Metric::sms},
      {"device__attribute_compute_capability_major", Metric::major},
      {"device__attribute_compute_capability_minor", Metric::minor},
      {"device__attribute_clock_rate", Metric::clock},
      {"device__attribute_memory_clock_rate", Metric::memory_clock},
      {"device__attribute_global_memory_bus_width", Metric::memory_bus},
      {"device__attribute_l2_cache_size", Metric::l2}};
  const auto found = metrics.find(lowercase(name));
  return found == metrics.end() ? std::nullopt : std::optional(found->second);
}

// Parses a size such as "(256, 1, 1)".
std::optional<Dim3> parse_dim(std::string_view text) {
  Dim3 dim;
  for (std::uint32_t* side : {&dim.x, &dim.y, &dim.z}) {
    text.remove_prefix(std::min(text.size(), text.find_first_not_of("(, ")));
    const auto [rest, error] = std::from_chars(text.begin(), text.end(), *side);
    if (error != std::errc{}) return std::nullopt;
    text = {rest, text.end()};
  }
  return dim;
}

// Gathers one launch from one row of the raw page, or from many rows of the details page.
class Launch {
 public:
  explicit Launch(const CsvReader& table) : name_(table.text(table.column(ncu_heading))) {
    const auto cell = [&](std::string_view heading) {
      const auto column = table.find(heading);
      return column ? table.text(*column) : std::string_view();
    };
    grid_ = parse_dim(cell("Grid Size"));
    block_ = parse_dim(cell("Block Size"));
    gpu_.name = printable(cell("device__attribute_display_name"));
    const std::string_view device = cell("Device");
    std::from_chars(device.begin(), device.end(), device_);
    // The compute capability looks like "8.6", but a spreadsheet saves "9.0" as "9".
    const std::string_view capability = cell("CC");
    const char* const point =
        std::from_chars(capability.begin(), capability.end(), gpu_.capability.major).ptr;
    if (point != capability.end())
      std::from_chars(point + 1, capability.end(), gpu_.capability.minor);
  }

  void read(const CsvReader& table, Metric metric, std::size_t column, std::string_view unit) {
    const std::optional<double> value = table.number(column);
    if (!value) return;
    std::optional<double> plain = value;
    if (metric == Metric::duration) {
      const auto time = time_in(*value, unit);
      plain = time ? std::optional(static_cast<double>(time->count())) : std::nullopt;
    } else if (metric == Metric::static_shared || metric == Metric::dynamic_shared) {
      const auto bytes = bytes_in(*value, unit, 0.01);
      plain = bytes ? std::optional(static_cast<double>(*bytes)) : std::nullopt;
    }
    if (!plain)
      table.fail(
          fmt::format("\"{}\" is no unit that infill knows. Export it again", printable(unit, 40)));
    values_[metric] = *plain;
  }

  void add_to(Recording& recording) {
    if (!grid_ && has(Metric::blocks)) grid_ = Dim3{count<std::uint32_t>(Metric::blocks)};
    if (!block_ && has(Metric::threads)) block_ = Dim3{count<std::uint32_t>(Metric::threads)};
    const auto needed = {Metric::duration, Metric::registers, Metric::static_shared,
                         Metric::dynamic_shared};
    if (!grid_ || !block_ ||
        !std::ranges::all_of(needed, [&](Metric metric) { return has(metric); })) {
      recording.unmeasured.push_back(demangle(name_));
      return;
    }
    const Footprint footprint{
        *grid_, *block_, count<int>(Metric::registers),
        count<Bytes>(Metric::static_shared) + count<Bytes>(Metric::dynamic_shared)};
    recording.add_measured_kernel(
        name_, footprint, device_,
        {.duration = Duration(count<std::int64_t>(Metric::duration)),
         .counters = {share(Metric::dram), share(Metric::sm), share(Metric::l2_busy),
                      share(Metric::l1_busy), share(Metric::issue), share(Metric::fma),
                      share(Metric::fp64)}});
    recording.devices[device_] = gpu();
  }

 private:
  [[nodiscard]] bool has(Metric metric) const { return values_.contains(metric); }
  [[nodiscard]] double value(Metric metric) const { return has(metric) ? values_.at(metric) : 0; }

  template <class T>
  [[nodiscard]] T count(Metric metric) const {
    return narrow_or_invalid<T>(whole_number(value(metric)));
  }

  [[nodiscard]] std::optional<double> share(Metric metric) const {
    return has(metric) ? std::optional(std::clamp(value(metric) / 100, 0.0, 1.0)) : std::nullopt;
  }

  [[nodiscard]] GpuSpec gpu() const {
    GpuSpec gpu = gpu_;
    if (has(Metric::major)) gpu.capability = {count<int>(Metric::major), count<int>(Metric::minor)};
    gpu.sms = count<int>(Metric::sms);
    gpu.l2 = count<Bytes>(Metric::l2);
    gpu.clock_mhz = value(Metric::clock) / 1e3;
    gpu.dram_gb_per_s = dram_gb_per_s(value(Metric::memory_clock), value(Metric::memory_bus));
    return gpu;
  }

  std::string name_;
  std::optional<Dim3> grid_;
  std::optional<Dim3> block_;
  int device_ = 0;
  GpuSpec gpu_;
  std::map<Metric, double> values_;
};

// Reads the details page, which has a row for each metric of each launch. A metric's unit can
// differ from kernel to kernel.
void read_details(CsvReader& table, Recording& recording) {
  const std::size_t id = table.column("ID");
  const std::size_t name = table.column("Metric Name");
  const std::size_t unit = table.column("Metric Unit");
  const std::size_t value = table.column("Metric Value");
  const std::size_t kernel = table.column(ncu_heading);
  // A launch's rows may be scattered, if a spreadsheet has sorted the table.
  std::map<std::pair<double, std::string>, Launch> launches;
  while (table.next()) {
    table.require_cells(value + 1);
    const std::pair key(table.required_number(id), std::string(table.text(kernel)));
    Launch& launch = launches.try_emplace(key, table).first->second;
    if (const auto metric = metric_named(table.text(name)))
      launch.read(table, *metric, value, table.text(unit));
  }
  for (auto& [key, launch] : launches) launch.add_to(recording);
}

// Reads the raw page, which has a row of units and then a row for each launch.
void read_raw(CsvReader& table, Recording& recording) {
  const std::size_t kernel = table.column(ncu_heading);
  std::map<std::size_t, Metric> metrics;
  for (std::size_t column = 0; column < table.header().size(); ++column) {
    const std::string& heading = table.header()[column];
    const auto metric = metric_named(trimmed(heading));
    if (metric && heading.find("__") != std::string::npos) metrics[column] = *metric;
  }
  std::map<std::size_t, std::string> units;
  while (table.next()) {
    table.require_cells(table.header().size());
    if (table.text(kernel).empty()) {
      for (const auto& [column, metric] : metrics) units[column] = table.text(column);
      continue;
    }
    Launch launch(table);
    for (const auto& [column, metric] : metrics) launch.read(table, metric, column, units[column]);
    launch.add_to(recording);
  }
}

}  // namespace

void read_ncu_csv(CsvReader& table, Recording& recording) {
  recording.is_timeline = false;
  (table.find("Metric Name") ? read_details : read_raw)(table, recording);
  if (recording.activities.empty() && !recording.unmeasured.empty()) {
    throw InputError(
        "its kernels lack their durations, registers or shared memory. Profile again with `ncu "
        "--section LaunchStats --section SpeedOfLight`");
  }
  recording.warnings.emplace_back(
      "Nsight Compute runs kernels one at a time, by default with cold caches and lowered clocks, "
      "and shows no gaps. Give a timeline of the same workload beside it");
}

}  // namespace infill
