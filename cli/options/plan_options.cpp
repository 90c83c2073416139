#include "cli/options/plan_options.hpp"

#include <set>

#include <fmt/format.h>

#include "base/embedded_file.hpp"
#include "base/errors.hpp"
#include "base/text.hpp"
#include "base/units.hpp"
#include "cli/options/prices.hpp"
#include "profiler/cards/gpu_table.hpp"
#include "report/text/messages.hpp"

namespace infill::cli {
namespace {

Isolation isolation_called(const std::string& name) {
  if (name == "none") return Isolation::none;
  return name == "memory" ? Isolation::memory : Isolation::fault;
}

}  // namespace

PlanOptions chosen_plan_options(const Options& options) {
  if (!(options.least_share >= 0 && options.least_share <= 1))
    throw InputError("--min-share: give a number from 0 to 1, like 0.25");
  if (!(options.headroom >= 0 && options.headroom <= 0.9))
    throw InputError("--headroom: give a number from 0 to 0.9, like 0.2");
  if (options.mig_strategy == "single" &&
      std::set(options.mig.begin(), options.mig.end()).size() > 1)
    throw InputError("--mig: the single strategy has one profile. Use --mig-strategy mixed");
  if (printable(options.currency, 8) != options.currency)
    throw InputError("--currency: give a sign or a code, like EUR");
  PlanOptions plan{.isolation = isolation_called(options.isolation),
                   .is_unmodified = options.unmodified,
                   .gpus = options.gpus,
                   .nodes = {options.node_gpus, options.spares},
                   .trials = {.headroom = options.headroom,
                              .least_share = options.least_share,
                              .seeds = options.seeds,
                              .keeps_duration = !options.duration.empty()},
                   .is_single = options.mig_strategy == "single",
                   .layout = options.mig,
                   .finds_goodput = options.goodput,
                   .progress = progress_line("planning")};
  if (!options.memory.empty())
    plan.memory = with_context("--memory", [&] { return parse_memory(options.memory); });
  if (options.mode.empty()) return plan;
  plan.mode =
      with_context("--mode", [&] { return &find_named(std::span(modes), "mode", options.mode); });
  if (const std::string objection = plan.objection_to(*plan.mode);
      !objection.empty() && !options.export_to.empty())
    throw InputError(fmt::format("--export: {} is ruled out, since {}. Choose another --mode",
                                 options.mode, objection));
  return plan;
}

std::vector<DeviceFile> chosen_devices(const Options& options) {
  std::vector<DeviceFile> devices;
  for (const std::string& name : options.devices) {
    DeviceFile device =
        with_context("--device", [&] { return find_device(std::string(trimmed(name))); });
    if (std::ranges::count(devices, device.gpu, &DeviceFile::gpu) == 0)
      devices.push_back(std::move(device));
  }
  return devices;
}

Prices::Prices(const Options& options) {
  const PriceList list(options);
  of_any_ = list.of_any;
  with_context("--price", [&] {
    for (const auto& [card, price] : list.by_card) {
      const GpuSpec gpu = find_device(card).gpu;
      if (std::ranges::count(by_card_, gpu, &std::pair<GpuSpec, double>::first) > 0)
        throw InputError(fmt::format("{} has two prices. Give one", printable(gpu.name)));
      by_card_.emplace_back(gpu, price);
    }
  });
}

bool Prices::names_other_than(const GpuSpec& gpu) const {
  return std::ranges::any_of(by_card_,
                             [&](const auto& one) { return !is_same_model(one.first, gpu); });
}

std::optional<double> Prices::of(const GpuSpec& gpu) const {
  // A recording names its card otherwise than the table does.
  for (const bool by_name : {true, false}) {
    for (const auto& [card, price] : by_card_) {
      if (by_name ? card.name == gpu.name : is_same_model(card, gpu)) return price;
    }
  }
  return of_any_;
}

}  // namespace infill::cli
