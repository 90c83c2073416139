#include "bench/traffic/columns.hpp"

#include <array>
#include <cmath>
#include <map>
#include <utility>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/input/csv.hpp"
#include "base/input/dates.hpp"
#include "base/input/json_cursor.hpp"
#include "base/input/numbers.hpp"
#include "base/input/prometheus_reply.hpp"
#include "base/text.hpp"
#include "base/units.hpp"

namespace infill {
namespace {

constexpr auto npos = std::string_view::npos;
constexpr std::size_t most_values = 50'000'000;

// The names of the column or member that says when requests came, the surest first. Each may end in
// a unit, as "time_ms" and "time (ms)" do.
constexpr auto time_names = std::to_array<std::string_view>(
    {"timestamp", "@timestamp", "arrival_time", "arrived_at", "arrival", "start_time", "created_at",
     "datetime", "time_iso8601", "time_local", "ts", "time", "date"});
constexpr auto gap_names = std::to_array<std::string_view>(
    {"gap", "gaps", "inter_arrival", "inter_arrival_time", "interarrival", "interarrival_time"});
constexpr auto rate_names = std::to_array<std::string_view>(
    {"rate", "rps", "qps", "request_rate", "requests/s", "requests_per_second"});
constexpr auto count_names = std::to_array<std::string_view>({"requests", "request_count"});

struct Heading {
  std::string name;
  ArrivalsAre are = ArrivalsAre::times;
  std::optional<double> unit{};
};

std::optional<double> unit_called(std::string_view name) {
  const std::optional<Duration> time = time_in(1, name == "seconds" ? "s" : name);
  return time ? std::optional(Seconds(*time).count()) : std::nullopt;
}

std::vector<Heading> known_headings() {
  std::vector<Heading> headings;
  const auto add = [&](std::string_view name, ArrivalsAre are) {
    headings.push_back({std::string(name), are});
    for (const char* unit : {"s", "seconds", "ms", "us", "ns"})
      headings.push_back({fmt::format("{}_{}", name, unit), are, unit_called(unit)});
  };
  for (const std::string_view name : time_names) add(name, ArrivalsAre::times);
  for (const std::string_view name : gap_names) add(name, ArrivalsAre::gaps);
  return headings;
}

// Notes what a column's heading says. `cell` is the heading as the file has it.
void take_heading(Columns& columns, const Heading& heading, std::string_view cell) {
  columns.are = heading.are;
  columns.unit = heading.unit;
  if (const std::size_t open = cell.find_first_of("(["); open != npos && !columns.unit)
    columns.unit = unit_called(cell.substr(open + 1, cell.find_first_of(")]") - open - 1));
}

std::optional<double> finite_number(std::string_view text) {
  const std::optional<double> value = parse_double(text);
  return value && std::isfinite(*value) ? value : std::nullopt;
}

// Adds a number or a date, and returns false if the text is neither.
bool add_value(Columns& columns, std::string_view text) {
  if (const std::optional<double> number = finite_number(text)) {
    if (columns.has_dates || *number < 0) return false;
    columns.add(*number);
    return true;
  }
  std::optional<Seconds> date = parse_date(text);
  // A time may lack its seconds.
  if (!date && std::ranges::count(text, ':') == 1) date = parse_date(std::string(text) + ":00");
  if (!date || (!columns.has_dates && !columns.values.empty())) return false;
  columns.has_dates = true;
  columns.add(date->count());
  return true;
}

std::string not_a_value(std::string_view text) {
  return fmt::format(
      "\"{}\" is not a gap or a time. Write them all as numbers from 0 up, like 0.025, or all like "
      "2026-07-03T08:30:00.125Z",
      printable(text, 40));
}

// Reads a JSON array of numbers, or any list of them on one line or in brackets.
Columns read_list(std::string_view text) {
  constexpr std::string_view separators = " \t\r\n,[]";
  if (text.find('[') != npos && text.find(']') == npos)
    throw InputError("it is cut off: the array does not end. Copy it again");
  Columns columns;
  for (auto at = text.find_first_not_of(separators); at != npos;) {
    const bool is_quoted = text[at] == '"';
    at += is_quoted ? 1 : 0;
    const std::string_view word =
        text.substr(at, text.find_first_of(is_quoted ? "\"" : separators, at) - at);
    if (!add_value(columns, word)) {
      throw InputError(fmt::format("line {}: {}", 1 + std::ranges::count(text.substr(0, at), '\n'),
                                   not_a_value(word)));
    }
    at = text.find_first_not_of(separators, at + word.size() + (is_quoted ? 1 : 0));
  }
  return columns;
}

// Returns why a line of a bare column cannot be read.
std::string flaw_of(std::string_view line) {
  const std::size_t split = line.find_first_of(line.find_first_of(",;\t") == npos ? " " : ",;\t");
  if (split == npos) return not_a_value(line);
  return fmt::format(
      "it has a second column, \"{}\", and no header names a column of times or gaps. Keep one "
      "column, with decimal points, or add a header with `timestamp` or `gap`",
      printable(trimmed(line.substr(split + 1)), 40));
}

// Reads one value from each line. The first line may be the column's name.
Columns read_lines(InputFile& input) {
  Columns columns;
  const std::vector<Heading> headings = known_headings();
  for (std::int64_t number = 1;; ++number) {
    // The byte after a line's end is loaded too, since an LF may follow a CR.
    const auto has_line = [&] {
      const std::size_t end = input.window().find_first_of("\r\n");
      return end != npos && end + 1 < input.window().size();
    };
    while (!has_line() && input.load_more()) {
    }
    std::string_view rest = input.window();
    if (rest.empty()) return columns;
    std::string_view line = trimmed(take_line(rest));
    input.consume(input.window().size() - rest.size());
    if (line.size() > 1 && line.front() == '"' && line.back() == '"')
      line = line.substr(1, line.size() - 2);
    if (line.empty() || line.starts_with('#') || add_value(columns, line)) continue;
    const auto heading = std::ranges::find(
        headings, lowercase(trimmed(line.substr(0, line.find_first_of("([")))), &Heading::name);
    if (heading == headings.end())
      throw InputError(
          fmt::format("line {}: {}", number, columns.are ? not_a_value(line) : flaw_of(line)));
    take_heading(columns, *heading, line);
  }
}

// Returns whether a heading is a query for a rate, such as "sum(rate(requests_total[1m]))". Grafana
// names its columns so.
bool is_rate_query(std::string_view heading) {
  return heading.starts_with("rate(") || heading.starts_with("irate(") ||
         mentions(heading, {"(rate(", "(irate(", " rate("});
}

// Returns the columns of a table that add up to a rate or to a count of requests, if it has any.
// `is_told` says that the scenario calls them rates.
std::vector<std::size_t> rate_columns(const CsvReader& table, std::size_t when, bool is_told,
                                      Columns& columns) {
  for (const std::string_view name : rate_names) {
    // `find` would take the brackets of a query for a unit.
    if (const auto column = table.find(name); column && !is_rate_query(table.header()[*column]))
      return {*column};
  }
  std::optional<std::size_t> count = is_told ? table.find("count") : std::nullopt;
  for (const std::string_view name : count_names) count = count ? count : table.find(name);
  columns.has_counts = count.has_value();
  if (count) return {*count};
  if (const auto value = table.find("value"); value && is_told) return {*value};
  std::vector<std::size_t> queries;
  std::vector<std::size_t> others;
  for (std::size_t i = 0; i < table.header().size(); ++i) {
    if (is_rate_query(table.header()[i])) queries.push_back(i);
    if (i != when) others.push_back(i);
  }
  return queries.empty() && is_told ? others : queries;
}

double sum_of(const CsvReader& table, std::span<const std::size_t> rates) {
  double sum = 0;
  for (const std::size_t column : rates) {
    if (mentions(table.text(column), {"/s", "ops", " K"})) {
      table.fail(fmt::format(
          "\"{}\" has a unit. Export plain numbers; in Grafana, turn off \"Formatted data\"",
          printable(table.text(column), 40)));
    }
    sum += table.number(column).value_or(0);
  }
  return sum;
}

Columns read_table(CsvReader& table, const Heading& heading, std::optional<ArrivalsAre> are) {
  Columns columns{.has_others = true};
  const std::size_t when = table.column(heading.name);
  // The day may have a column of its own.
  const std::optional<std::size_t> day = heading.name == "time" ? table.find("date") : std::nullopt;
  take_heading(columns, heading, table.header()[when]);
  std::vector<std::size_t> rates;
  if (are.value_or(ArrivalsAre::rates) == ArrivalsAre::rates && heading.are == ArrivalsAre::times)
    rates = rate_columns(table, when, are.has_value(), columns);
  for (const std::size_t column : rates) columns.rate_headings.push_back(table.header()[column]);
  while (table.next()) {
    // The table's own reader knows thousands separators, and its decimal mark.
    const std::string_view cell = table.text(when);
    if (!columns.has_dates && cell.find_first_of(":/-") == npos && !cell.empty()) {
      columns.add(table.required_number(when));
    } else if (!add_value(columns, cell) &&
               !(day && add_value(columns, fmt::format("{} {}", table.text(*day), cell)))) {
      table.fail(not_a_value(cell));
    }
    if (!rates.empty()) columns.rates.push_back(sum_of(table, rates));
  }
  return columns;
}

// Keeps the texts of a JSON object's own members: all of them, or only the one called `wanted`.
struct Members : JsonHandler<Members> {
  void reset() {
    JsonHandler::reset();
    is_open = false;
    found.clear();
  }
  bool Key(const char* key, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view name(key, length);
    is_open = depth == 1 && (wanted.empty() || wanted == name);
    if (is_open) found.emplace_back(name, "");
    return true;
  }
  bool String(const char* value, rapidjson::SizeType length, bool /*copy*/) {
    if (std::exchange(is_open, false) && depth == 1) found.back().second.assign(value, length);
    return true;
  }
  bool RawNumber(const char* value, rapidjson::SizeType length, bool copy) {
    return String(value, length, copy);
  }

  using Member = std::pair<std::string, std::string>;
  std::string wanted;
  std::vector<Member> found;
  bool is_open = false;  // Whether the next value belongs to the last member of `found`.
};

// Keeps only the member that says when a request came, and notes what its name says.
void choose_member(Members& members, Columns& columns) {
  for (const Heading& heading : known_headings()) {
    const auto chosen =
        std::ranges::find(members.found, heading.name,
                          [](const Members::Member& one) { return lowercase(one.first); });
    if (chosen == members.found.end()) continue;
    take_heading(columns, heading, {});
    // Mooncake's traces count milliseconds from their start.
    if (std::ranges::count(members.found, "hash_ids", &Members::Member::first) > 0 && !columns.unit)
      columns.unit = 1e-3;
    members.wanted = chosen->first;
    members.found = {*chosen};
    return;
  }
  throw InputError("its first object has no member `timestamp`, `time` or `gap`. Rename one");
}

// Reads an object for each request, one after another or in an array.
Columns read_objects(InputFile& input) {
  Columns columns;
  JsonCursor cursor(input);
  Members members;
  const auto read_one = [&] {
    cursor.read(members);
    if (columns.values.empty()) choose_member(members, columns);
    const std::string_view text =
        members.found.empty() ? std::string_view() : members.found[0].second;
    if (add_value(columns, text)) return;
    throw InputError(fmt::format("object {}: `{}`: {}", columns.values.size() + 1,
                                 printable(members.wanted), not_a_value(text)));
  };
  if (cursor.peek() == '[') cursor.for_each_item(read_one);
  while (cursor.peek() == '{') read_one();
  cursor.expect_end();
  return columns;
}

// Adds the samples of one of Prometheus's series to `samples`, by their labels and times.
void read_series(const PrometheusSeries& series,
                 std::map<Labels, std::map<double, double>>& samples) {
  const auto name = series.labels.find("__name__");
  if (name != series.labels.end() &&
      (name->second.ends_with("_total") || name->second.ends_with("_count"))) {
    throw InputError(fmt::format("it holds the counter {0}, and no rate. Query sum(rate({0}[1m]))",
                                 printable(name->second, 80)));
  }
  if (!series.is_range)
    throw InputError("it holds one moment, and no peak. Save a reply of /api/v1/query_range");
  // A rate of NaN means that nothing was scraped.
  for (const auto& [seconds, rate] : series.samples)
    samples[series.labels][seconds] = std::isfinite(rate) ? rate : 0;
}

bool only_rises(const std::map<double, double>& series) {
  const auto value = [](const auto& sample) { return sample.second; };
  return series.size() >= 5 && std::ranges::is_sorted(series, {}, value) &&
         std::next(series.begin(), std::ssize(series) / 2)->second > series.begin()->second &&
         series.rbegin()->second > std::next(series.begin(), std::ssize(series) / 2)->second;
}

// Reads replies of Prometheus's query_range, one after another, and adds their series up.
Columns read_replies(InputFile& input, bool is_told) {
  std::map<Labels, std::map<double, double>> samples;
  read_prometheus_replies(input,
                          [&](const PrometheusSeries& series) { read_series(series, samples); });
  Columns columns{.are = ArrivalsAre::rates, .unit = 1};
  for (const auto& [labels, series] : samples) {
    if (!is_told && only_rises(series)) {
      throw InputError(
          "a series only rises, as a counter does. Query its rate(), or add `arrivals_are = "
          "\"rates\"` to the tenant");
    }
    // Series that were sampled at other moments would not add up.
    const std::map<double, double>& first = samples.begin()->second;
    const double start = series.begin()->first;
    if (start > first.begin()->first && start < first.rbegin()->first && !first.contains(start) &&
        std::ranges::none_of(
            series, [&](const auto& sample) { return first.contains(sample.first); }))
      throw InputError(
          "its series were sampled at different times. Query their sum() with query_range");
    for (const auto& [time, rate] : series) {
      columns.add(time);
      columns.rates.push_back(rate);
    }
  }
  return columns;
}

// Returns whether the text is one line of several numbers, with spaces between them.
bool is_row_of_numbers(std::string_view text) {
  text = text.substr(0, text.find_last_not_of(" \t\r\n") + 1);
  return text.find_first_not_of("0123456789.e \t") == npos;
}

}  // namespace

void Columns::add(double value) {
  if (values.size() == most_values) {
    throw InputError(fmt::format(
        "it has more than {} requests. Give their rate from Prometheus, or a shorter log",
        most_values));
  }
  values.push_back(value);
}

Columns read_columns(InputFile& input, std::optional<ArrivalsAre> are) {
  const std::string_view start = input.window().substr(0, 4096);
  const std::size_t first = start.find_first_not_of(" \t\r\n[");
  if (first != npos && start[first] == '{') {
    return mentions(start, {"\"resultType\"", "\"errorType\""})
               ? read_replies(input, are == ArrivalsAre::rates)
               : read_objects(input);
  }
  if (start.substr(0, first).find('[') != npos || is_row_of_numbers(start))
    return read_list(input.whole());
  for (const Heading& heading : known_headings()) {
    if (auto table = CsvReader::find_header(input, heading.name))
      return read_table(*table, heading, are);
  }
  return read_lines(input);
}

}  // namespace infill
