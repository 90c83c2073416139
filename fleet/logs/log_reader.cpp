#include "fleet/logs/log_reader.hpp"

#include <fmt/format.h>

#include "base/errors.hpp"
#include "base/text.hpp"
#include "fleet/logs/formats.hpp"

namespace infill::fleet {

void LogReader::read(std::span<const std::string> paths,
                     const std::function<void(double)>& progress) {
  names_.expect(paths);
  // Only the oldest of a machine's rotated logs may have the header, so the others wait for it.
  std::vector<std::string> unknown;
  std::vector<std::string> empty;
  for (const std::string& path : paths) {
    const Outcome outcome = read_file(path, progress, false);
    if (outcome != Outcome::read) (outcome == Outcome::empty ? empty : unknown).push_back(path);
  }
  for (const std::string& path : unknown) {
    std::error_code ignored;
    if (std::filesystem::is_regular_file(path, ignored) &&
        read_file(path, progress, true) == Outcome::read)
      continue;
    throw InputError(
        path +
        ": line 1: it is no output of nvidia-smi, of an exporter or of a Prometheus query that "
        "docs/fleet-logs.md lists. For CSV without a header, name its columns, like --columns "
        "timestamp,uuid,utilization.gpu,memory.used");
  }
  if (!empty.empty() && empty.size() == paths.size()) throw InputError(empty[0] + ": it is empty");
}

LogReader::Outcome LogReader::read_file(const std::filesystem::path& path,
                                        const std::function<void(double)>& progress,
                                        bool may_continue) {
  begin(names_.of_file(path));
  machine_ = names_.of_machine(path);
  const std::int64_t before = store_.samples();
  const Outcome outcome = with_context(path, [&] {
    InputFile input(path, progress);
    // logrotate's copytruncate leaves NUL bytes where the logger had written before.
    while (input.window().starts_with('\0')) {
      input.consume(std::min(input.window().find_first_not_of('\0'), input.window().size()));
      input.load_more();
    }
    if (input.window().find_first_not_of(" \t\r\n") == std::string_view::npos)
      return Outcome::empty;
    return read_format(input, may_continue) ? Outcome::read : Outcome::unknown;
  });
  if (dropped_ > 0) {
    warn(fmt::format(
        "line {} {}cut off or without a line end, as a killed logger leaves it, so its sample was "
        "dropped",
        first_dropped_, dropped_ > 1 ? fmt::format("and {} more are ", dropped_ - 1) : "is "));
  }
  if (outcome != Outcome::unknown && store_.samples() == before)
    warn("it has no samples of a GPU's processes, memory or activity");
  return outcome;
}

bool LogReader::read_format(InputFile& input, bool may_continue) {
  const std::string_view start = input.window();
  const auto read_with = [&](auto read_one) {
    read_one(input, *this);
    return true;
  };
  if (start[start.find_first_not_of(" \t\r\n")] == '{') {
    read_replies(input, *this);
    return true;
  }
  if (mentions(start, {"<nvidia_smi_log"})) return read_with(read_smi_xml);
  if (mentions(start, {"NVSMI LOG", "Attached GPUs"})) return read_with(read_smi_text);
  if (mentions(start, {"| NVIDIA-SMI", "| GPU-Util"})) return read_with(read_smi_table);
  if (mentions(start, {"DCGM_FI_", "\nnvidia_smi_", "\rnvidia_smi_"}) ||
      start.starts_with("nvidia_smi_"))
    return read_with(read_scrapes);
  const bool continues = may_continue && options_.columns.empty();
  return read_smi_monitor(input, *this) ||
         read_smi_csv(input, *this, continues ? columns_of_machine() : options_.columns);
}

void LogReader::begin(const std::string& name) {
  file_ = machine_ = name;
  clock_ = options_.clock;
  last_time_ = 0;
  dropped_ = 0;
}

When LogReader::read_time(std::string_view text) {
  const When when = clock_.read(text);
  const Time time = when.time.value_or(0);
  const Time last = std::exchange(last_time_, time);
  // Summer time ends by repeating the hour after 1, 2 or 3 at night.
  const Time hour = time / one_hour;
  if (when.is_local && time + (20 * one_minute) < last && hour == last / one_hour &&
      hour % 24 >= 1 && hour % 24 <= 3) {
    warn(
        fmt::format("its times go back to {}, as when summer time ends, so one hour is lost. Give "
                    "the zone of its machine, like --zone Europe/Paris",
                    clock_.format(hour * one_hour)));
  }
  return when;
}

void LogReader::identify(Device& device, std::string_view uuid, std::string_view number) {
  device.log = machine_;
  if (uuid.starts_with("GPU-")) {
    has_uuids_ = true;
    device.id = uuid;
    return;
  }
  if (device.host.empty()) machines_without_uuids_.insert(machine_);
  device.id = fmt::format("{} in {}", number, device.host.empty() ? machine_ : device.host);
}

void LogReader::warn(const std::string& text) {
  const std::string warning = printable(file_) + ": " + printable(text, 300);
  if (warnings_.size() < 100 && std::ranges::count(warnings_, warning) == 0)
    warnings_.push_back(warning);
}

void LogReader::drop(std::int64_t line) {
  if (dropped_++ == 0) first_dropped_ = line;
}

std::vector<std::string> LogReader::warnings() const {
  std::vector<std::string> all = warnings_;
  const std::size_t machines = machines_without_uuids_.size();
  if (machines > (has_uuids_ ? 0 : 1)) {
    all.push_back(fmt::format(
        "{}{}: without UUIDs, each log counts as a machine of its own, unless names differ only in "
        "a date or in logrotate's number. If two logs show the same GPUs, give only one",
        printable(*machines_without_uuids_.begin()),
        machines > 1 ? fmt::format(" and {} more", machines - 1) : ""));
  }
  return all;
}

}  // namespace infill::fleet
