#include "fleet/logs/log_reader.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"

namespace infill::fleet {

// Reports get the file's base name. GPUs without a UUID are told apart by their file, so a name
// that another file has taken gets folders in front until it differs, like "node2/smi.csv".
std::string LogReader::label_for(const std::filesystem::path& path) {
  const std::filesystem::path whole = absolute(path).lexically_normal();
  std::filesystem::path label = whole.filename();
  for (std::filesystem::path rest = whole.parent_path();
       labelled_.try_emplace(label, whole).first->second != whole; rest = rest.parent_path()) {
    label = rest.has_filename() ? rest.filename() / label : whole;
  }
  return label;
}

void LogReader::read(const std::filesystem::path& path, std::function<void(double)> progress) {
  file_ = label_for(path);
  const std::int64_t before = samples_;
  with_context(path, [&] {
    InputFile input(path, std::move(progress));
    const std::string_view start = input.window();
    const auto has = [&](std::string_view text) {
      return start.find(text) != std::string_view::npos;
    };
    const std::size_t first = start.find_first_not_of(" \t\r\n");
    if (first == std::string_view::npos) throw InputError("it is empty");
    if (start[first] == '{') return read_replies(input, *this);
    if (has("DCGM_FI_")) return read_scrapes(input, *this);
    if (has("NVSMI LOG") || has("Attached GPUs")) return read_smi_log(input, *this);
    if (read_smi_table(input, *this)) return;
    throw InputError(
        "line 1: it is not the output of `nvidia-smi -q`, of --query-gpu or --query-compute-apps "
        "with --format=csv and its header, of dcgm-exporter, or of a Prometheus query. "
        "docs/fleet.md has the commands");
  });
  if (samples_ == before) warn("it has no samples of a GPU's processes, memory or activity");
}

// All counters open the same series in the same order, so they return the same handle.
std::size_t LogReader::open(const Series& series) {
  std::size_t handle = 0;
  for (UsageCounter& counter : counters_) handle = counter.open(series);
  return handle;
}

void LogReader::add(std::size_t handle, When when, double value) {
  ++samples_;
  has_untimed |= !when.time;
  for (UsageCounter& counter : counters_) counter.add(handle, when, value);
}

void LogReader::warn(const std::string& text) {
  const std::string warning = file_ + ": " + printable(text);
  if (warnings.size() < 100 && std::ranges::count(warnings, warning) == 0)
    warnings.push_back(warning);
}

void for_each_line(InputFile& input, const std::function<void(std::string_view)>& visit) {
  for (std::int64_t number = 1; true; ++number) {
    std::size_t end = input.window().find('\n');
    while (end == std::string_view::npos && input.load_more()) end = input.window().find('\n');
    if (input.window().empty()) return;
    std::string_view line = input.window().substr(0, end);
    const std::size_t length = std::min(line.size() + 1, input.window().size());
    if (line.ends_with('\r')) line.remove_suffix(1);
    try {
      visit(line);
    } catch (const InputError& error) {
      throw InputError(fmt::format("line {}: {}", number, error.what()));
    }
    input.consume(length);
  }
}

}  // namespace infill::fleet
