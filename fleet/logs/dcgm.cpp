// Interprets dcgm-exporter's metrics and labels, and reads saved scrapes of its /metrics page.

#include "fleet/logs/dcgm.hpp"

#include <algorithm>
#include <cmath>
#include <unordered_map>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "fleet/clock.hpp"

namespace infill::fleet {
namespace {

std::optional<Metric> metric_named(std::string_view name) {
  if (name == "DCGM_FI_DEV_FB_USED") return Metric::memory_mib;
  if (name == "DCGM_FI_DEV_GPU_UTIL") return Metric::utilization;
  if (name == "DCGM_FI_PROF_GR_ENGINE_ACTIVE") return Metric::engine_activity;
  if (name == "DCGM_FI_PROF_SM_ACTIVE") return Metric::sm_activity;
  if (name == "DCGM_FI_PROF_SM_OCCUPANCY") return Metric::sm_occupancy;
  return std::nullopt;
}

std::string first_of(const Labels& labels, std::initializer_list<std::string> names) {
  for (const std::string& name : names) {
    if (const auto found = labels.find(name); found != labels.end() && !found->second.empty())
      return found->second;
  }
  return {};
}

// Returns the GPU's owner, from the label called `label`. When Prometheus adds a label of its own,
// which describes the exporter, it renames the GPU's label of that name to exported_NAME. The plain
// `job` label is never read, since Prometheus always adds that one.
std::string owner_of(const Labels& labels, const std::string& label) {
  std::string pod = first_of(labels, {"exported_pod", "pod", "pod_name"});
  const bool is_exporter = pod.find("dcgm-exporter") != std::string::npos;
  const std::string space = first_of(labels, {"exported_namespace", "namespace", "pod_namespace"});
  if (is_exporter) pod.clear();
  std::string job = first_of(labels, {"hpc_job", "exported_job"});
  if (label == "job" || (label.empty() && pod.empty())) return job;
  if (label.empty() || label == "pod")
    return pod.empty() || space.empty() ? pod : space + "/" + pod;
  if (label == "user") return first_of(labels, {"user", "exported_user", "hpc_user", "username"});
  return is_exporter && (label == "namespace" || label == "container")
             ? ""
             : first_of(labels, {"exported_" + label, label});
}

// Parses `name="value"` pairs up to the closing brace. `text` starts after the opening brace.
void parse_labels(std::string_view text, Labels& labels) {
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
    if (text.starts_with('}')) return;
    const std::size_t equals = text.find("=\"");
    if (equals == std::string_view::npos) break;
    std::string& value = labels[std::string(trimmed(text.substr(0, equals)))];
    std::size_t at = equals + 2;
    for (; at < text.size() && text[at] != '"'; ++at) {
      const bool is_escaped = text[at] == '\\' && at + 1 < text.size();
      at += is_escaped ? 1 : 0;
      value += is_escaped && text[at] == 'n' ? '\n' : text[at];
    }
    text.remove_prefix(std::min(at + 1, text.size()));
  }
  throw InputError("its labels do not end. Was the scrape cut off?");
}

class ScrapeReader {
 public:
  explicit ScrapeReader(LogReader& reader)
      : reader_(reader), when_{.snapshot = reader.next_snapshot()} {}

  void read(std::string_view line) {
    line = trimmed(line);
    if (constexpr std::string_view mark = "# time "; line.starts_with(mark)) {
      when_.time = parse_time(trimmed(line.substr(mark.size())));
    }
    const std::string_view name = line.substr(0, line.find_first_of("{ "));
    if (!metric_named(name)) return;
    const std::size_t end = line.rfind('}');
    const auto [entry, is_new] = series_.try_emplace(std::string(line.substr(0, end)));
    if (is_new) {
      Labels labels;
      if (line.substr(name.size()).starts_with('{'))
        parse_labels(line.substr(name.size() + 1), labels);
      entry->second.first = open_dcgm(name, labels, reader_);
    }
    // A series that appears a second time marks the start of the next scrape.
    if (entry->second.second == when_.snapshot) when_.snapshot = reader_.next_snapshot();
    entry->second.second = when_.snapshot;
    if (const auto& series = entry->second.first) add(*series, trimmed(line.substr(end + 1)));
  }

 private:
  void add(DcgmSeries series, std::string_view rest) {
    const std::size_t space = std::min(rest.find(' '), rest.size());
    const std::optional<double> value = parse_number(rest.substr(0, space));
    const std::optional<double> milliseconds = parse_number(trimmed(rest.substr(space)));
    if (!value || (space < rest.size() && !milliseconds)) {
      throw InputError(fmt::format(
          "\"{}\" is not a value. Give the scrape as the exporter wrote it", printable(rest, 40)));
    }
    reader_.add(series.handle, milliseconds ? When{time_at(*milliseconds / 1000)} : when_,
                *value * series.scale);
  }

  LogReader& reader_;
  When when_;
  // Maps a series' name and labels, as text, to the open series and the last scrape that had it.
  std::unordered_map<std::string, std::pair<std::optional<DcgmSeries>, std::int64_t>> series_;
};

}  // namespace

std::optional<DcgmSeries> open_dcgm(std::string_view name, const Labels& labels,
                                    LogReader& reader) {
  const std::optional<Metric> metric = metric_named(name);
  if (!metric) return std::nullopt;
  Series series{first_of(labels, {"UUID", "uuid"}), first_of(labels, {"modelName"}), *metric,
                owner_of(labels, reader.owner_label())};
  if (series.gpu.empty()) {
    const std::string index = first_of(labels, {"gpu", "device"});
    const std::string host = first_of(labels, {"Hostname", "hostname", "instance"});
    if (index.empty()) {
      throw InputError(
          fmt::format("a series of {} has no UUID or gpu label. Keep the exporter's labels", name));
    }
    series.gpu = fmt::format("{} in {}", index, host.empty() ? reader.file() : host);
  }
  const std::string profile = first_of(labels, {"GPU_I_PROFILE"});
  series.mig_slices =
      static_cast<int>(std::clamp(parse_number(profile.substr(0, 1)).value_or(0), 0.0, 9.0));
  series.source =
      fmt::format("dcgm {} {} {}", first_of(labels, {"GPU_I_ID"}), first_of(labels, {"instance"}),
                  first_of(labels, {"exported_pod", "pod"}));
  // NVML cannot measure utilisation under MIG, so an exported value is treated as missing.
  const double percent = series.mig_slices > 0 ? std::nan("") : 0.01;
  return DcgmSeries{reader.open(series), metric == Metric::utilization ? percent : 1};
}

void read_scrapes(InputFile& input, LogReader& reader) {
  ScrapeReader scrapes(reader);
  for_each_line(input, [&](std::string_view line) { scrapes.read(line); });
}

}  // namespace infill::fleet
