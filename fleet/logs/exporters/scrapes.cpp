// Reads saved scrapes of an exporter's /metrics page, in Prometheus's text format.

#include <unordered_map>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/numbers.hpp"
#include "base/text.hpp"
#include "fleet/logs/exporters/metrics.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/lines.hpp"

namespace infill::fleet {
namespace {

// Parses `name="value"` pairs up to the closing brace. `text` starts after the opening brace.
Labels parse_labels(std::string_view text) {
  Labels labels;
  while (true) {
    text.remove_prefix(std::min(text.find_first_not_of(", "), text.size()));
    if (text.starts_with('}')) return labels;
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

// Returns whether a last line without a line end may have lost something that counts. Nothing shows
// whether "90" was going to be "9000". But "0" cannot go on unless it is a fraction, and DCGM
// writes fractions with six decimals.
bool may_be_cut(std::string_view line) {
  if (line.starts_with('#')) return line != "# EOF";
  const std::size_t end = line.rfind("} ");
  if (end == std::string_view::npos) return true;
  const KnownMetric* const metric = find_metric(line.substr(0, line.find('{')));
  if (metric == nullptr || !metric->metric) return false;
  const std::string_view value = line.substr(end + 2);
  if (value == "0") return metric->scale == 1 && is_activity(*metric->metric);
  return !metric->name.starts_with("DCGM_FI_PROF") || value.size() != 8;
}

class ScrapeReader {
 public:
  explicit ScrapeReader(LogReader& reader)
      : reader_(reader), when_{.snapshot = reader.next_snapshot()} {}

  void read(const Line& line) {
    std::string_view text = trimmed(line.text);
    if (text.empty()) return;
    if (line.is_open && may_be_cut(text)) return reader_.drop(line.number);
    // The next scrape continues the line at which one was cut off.
    if (const std::size_t next = text.find('#', 1);
        next != std::string_view::npos &&
        (text.substr(next).starts_with("# time ") || text.substr(next).starts_with("# HELP "))) {
      reader_.drop(line.number);
      text.remove_prefix(next);
    }
    if (constexpr std::string_view mark = "# time "; text.starts_with(mark))
      when_ = with_snapshot(reader_.read_time(trimmed(text.substr(mark.size()))));
    const std::string_view name = text.substr(0, text.find_first_of("{ "));
    if (const KnownMetric* const metric = find_metric(name)) read_sample(*metric, text);
  }

 private:
  struct Entry {
    std::optional<ExportedSeries> series;
    std::int64_t snapshot = 0;  // The last scrape that had the series.
  };

  [[nodiscard]] When with_snapshot(When when) const {
    when.snapshot = when_.snapshot;
    return when;
  }

  void read_sample(const KnownMetric& metric, std::string_view text) {
    const std::size_t end = text.rfind('}');
    key_ = text.substr(0, end);
    const auto [found, is_new] = entries_.try_emplace(key_);
    Entry& entry = found->second;
    if (is_new) {
      const std::string_view rest = text.substr(metric.name.size());
      entry.series = open_exported(
          metric, rest.starts_with('{') ? parse_labels(rest.substr(1)) : Labels(), reader_);
    }
    // A series that appears a second time marks the start of the next scrape.
    if (entry.snapshot == when_.snapshot) when_.snapshot = reader_.next_snapshot();
    entry.snapshot = when_.snapshot;
    if (entry.series) add(*entry.series, trimmed(text.substr(end + 1)));
  }

  void add(ExportedSeries series, std::string_view rest) {
    const std::size_t space = std::min(rest.find(' '), rest.size());
    const std::size_t sign = rest.starts_with('+') ? 1 : 0;
    const std::optional<double> value = parse_double(rest.substr(sign, space - sign));
    const std::optional<double> stamp = parse_double(trimmed(rest.substr(space)));
    if (!value || (space < rest.size() && !stamp)) {
      throw InputError(fmt::format(
          "\"{}\" is not a value. Give the scrape as the exporter wrote it", printable(rest, 40)));
    }
    // Prometheus's format gives milliseconds, and OpenMetrics gives seconds.
    const When when =
        !stamp ? when_
               : When{time_at(is_in_this_century(Seconds(*stamp)) ? *stamp : *stamp / 1000)};
    reader_.store().add(series.handle, when, *value * series.scale);
  }

  LogReader& reader_;
  When when_;
  std::string key_;
  std::unordered_map<std::string, Entry> entries_;  // By the series' name and labels, as text.
};

}  // namespace

void read_scrapes(InputFile& input, LogReader& reader) {
  ScrapeReader scrapes(reader);
  for_each_line(input, [&](const Line& line) { scrapes.read(line); });
}

}  // namespace infill::fleet
