#include "cli/options/fleet_options.hpp"

#include <chrono>
#include <cstdlib>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/input/dates.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infill::cli {
namespace {

fleet::Time length_called(const char* option, const std::string& text) {
  return with_context(option, [&] {
    return std::chrono::ceil<std::chrono::milliseconds>(parse_long_duration(text)).count();
  });
}

fleet::StoreOptions chosen_store_options(const Options& options, const fleet::Clock& clock) {
  const auto time_of = [&](const char* option, const std::string& text, fleet::Time fallback) {
    if (text.empty()) return fallback;
    // People may leave the seconds out. A log may not, since its samples would fall together.
    const std::string whole = !parse_date(text) && parse_date(text + ":00") ? text + ":00" : text;
    return with_context(option, [&] { return fleet::Clock(clock).time_of(whole); });
  };
  fleet::StoreOptions store;
  store.window = {time_of("--from", options.from, store.window.start),
                  time_of("--to", options.to, store.window.end)};
  if (store.window.length() == 0) throw InputError("--from: it must be earlier than --to");
  if (!options.split.empty()) store.split = time_of("--split", options.split, 0);
  if (!options.interval.empty()) store.step = length_called("--interval", options.interval);
  if (!options.idle_memory.empty()) {
    const Bytes idle =
        with_context("--idle-memory", [&] { return parse_memory(options.idle_memory); });
    store.idle_mib = static_cast<double>(idle) / MiB;
  }
  return store;
}

std::string token_from_environment() {
  // NOLINTNEXTLINE(concurrency-mt-unsafe): nothing sets the environment.
  const char* const value = std::getenv(fleet::token_variable);
  std::string token = value != nullptr ? value : "";
  token.erase(token.find_last_not_of(" \t\r\n") + 1);
  if (printable(token, token.size() + 3) != token)
    throw InputError(fmt::format("{}: it has a line break or the like in it. Set it again",
                                 fleet::token_variable));
  return token;
}

fleet::PrometheusQuery chosen_query(const Options& options, const fleet::StoreOptions& store) {
  if (options.from.empty())
    throw InputError("--prometheus: say where the period starts, like --from 2026-07-01");
  const fleet::Time now =
      fleet::time_at(Seconds(std::chrono::system_clock::now().time_since_epoch()).count());
  // Prometheus would repeat the last scrape for five minutes into the future.
  const fleet::Span period = options.to.empty() ? store.window.within({0, now}) : store.window;
  if (period.length() == 0) throw InputError("--from: it is in the future");
  return {options.prometheus, token_from_environment(), period,
          store.step > 0 ? store.step : fleet::one_minute};
}

}  // namespace

FleetOptions::FleetOptions(const Options& options) : prices(options) {
  read.owner_label = options.by;
  for (const std::string& column : options.columns) read.columns.emplace_back(trimmed(column));
  if (!options.zone.empty())
    read.clock = fleet::Clock(with_context("--zone", [&] { return TimeZone(options.zone); }));
  store = chosen_store_options(options, read.clock);
  tally.knows_zone = !options.zone.empty();
  if (!options.idle_after.empty())
    tally.idle_after = length_called("--idle-after", options.idle_after);
  if (!prices.empty()) {
    tally.price_of = [list = prices](const std::string& model) {
      const PriceList::Entry* const entry = list.entry_for(model);
      return entry != nullptr ? entry->price : list.of_any;
    };
  }
  if (!options.prometheus.empty()) prometheus = chosen_query(options, store);
}

}  // namespace infill::cli
