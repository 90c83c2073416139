// Reads `nvidia-smi dmon`, which has a row for each GPU, and `nvidia-smi pmon`, which has one for
// each process. Their columns depend on the options and the driver, so a header names them.

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/numbers.hpp"
#include "base/text.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/lines.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {
namespace {

// With `--format csv`, commas stand between the columns too.
constexpr std::string_view between_columns = " \t,";

// Returns the names of the columns, in lower case, or nothing if the line is no header.
std::vector<std::string> monitor_columns(std::string_view line) {
  line = trimmed(line);
  if (!line.starts_with('#')) return {};
  std::vector<std::string> names;
  for (const std::string_view word : words_of(line.substr(1), between_columns))
    names.push_back(lowercase(word));
  const auto gpu =
      std::ranges::find_if(names, [](auto& name) { return name != "date" && name != "time"; });
  return gpu != names.end() && *gpu == "gpu" && names.size() > 2 ? names
                                                                 : std::vector<std::string>();
}

// pmon may show the work of MPS's clients, whose type has an "M", on their server's row. Nothing
// says which of them did it, so it counts for each.
void credit_mps_clients(Snapshot& gpu) {
  if (!gpu.processes) return;
  const auto server = std::ranges::find_if(*gpu.processes, is_mps_server);
  if (server == gpu.processes->end()) return;
  for (Process& process : *gpu.processes) {
    if (process.type.starts_with('M'))
      process.utilization = std::max(process.utilization, server->utilization);
  }
}

class MonitorReader {
 public:
  MonitorReader(LogReader& reader, std::vector<std::string> columns)
      : reader_(reader), writer_(reader, "monitor"), columns_(std::move(columns)) {
    if (!has("sm") && !has("fb") && !has("pid"))
      throw InputError("it has no column sm or fb. Run dmon with `-s um`");
  }

  // pmon shows "-" for a process that is idle, and also where it cannot measure, as under MIG. So
  // "-" means idle only in a log that has a number somewhere. This looks for one in `text`.
  void look_for_activity(std::string_view text) {
    while (!text.empty() && !measures_) {
      words_ = words_of(take_line(text), between_columns);
      measures_ = words_.size() >= columns_.size() && parse_double(cell("sm"));
    }
  }

  void read(const Line& line) {
    // A logger that is started again continues the line at which it was killed.
    if (const std::size_t mark = line.text.find('#'); mark != std::string_view::npos) {
      std::vector<std::string> names = monitor_columns(line.text.substr(mark));
      const bool is_comment = trimmed(line.text).starts_with('#');
      if (!is_comment && !names.empty()) reader_.drop(line.number);
      if (is_comment || !names.empty()) {
        if (!names.empty() && !line.is_open) columns_ = std::move(names);
        return;
      }
    }
    words_ = words_of(line.text, between_columns);
    if (words_.empty()) return;
    // Rows have one width, so a last row that has it is whole.
    const bool is_whole =
        !line.is_open || (line.text.size() >= width_ && !has("pid") && width_ > 0);
    if (words_[0].front() < '0' || words_[0].front() > '9') return;  // This is a message.
    if (!is_whole || words_.size() < columns_.size()) return reader_.drop(line.number);
    width_ = line.text.find_last_not_of(' ') + 1;
    read_row();
  }

  void flush() {
    if (!gpu_) return;
    credit_mps_clients(*gpu_);
    reader_.identify(gpu_->device, "", gpu_->device.index);
    writer_.add(*gpu_, when_);
    gpu_.reset();
  }

 private:
  [[nodiscard]] bool has(std::string_view name) const {
    return std::ranges::find(columns_, name) != columns_.end();
  }

  // Returns the current row's cell in this column, or nothing if there is no such column.
  [[nodiscard]] std::string_view cell(std::string_view name) const {
    const auto column =
        static_cast<std::size_t>(std::ranges::find(columns_, name) - columns_.begin());
    return column < columns_.size() ? words_[column] : std::string_view();
  }

  void read_row() {
    const std::string stamp = fmt::format("{} {}", cell("date"), cell("time"));
    const bool has_pid = has("pid");
    // The rows of one GPU's processes follow each other, and make one snapshot.
    if (!gpu_ || !has_pid || stamp != stamp_ || cell("gpu") != gpu_->device.index ||
        !gpu_->processes || gpu_->processes->empty() || cell("pid") == "-" ||
        std::ranges::count(*gpu_->processes, cell("pid"), &Process::pid) > 0) {
      flush();
      read_time(stamp);
      gpu_.emplace().device.index = cell("gpu");
    }
    Snapshot& gpu = *gpu_;
    gpu.other_activity =
        std::max({gpu.other_activity, fraction(cell("enc")), fraction(cell("dec"))});
    if (has_pid) return add_process(gpu);
    gpu.utilization = fraction(cell("sm"));
    gpu.used_mib = quantity(cell("fb"), "MB");
    gpu.device.has_mig = cell("sm") == "-";
  }

  void add_process(Snapshot& gpu) {
    std::optional<double> activity = fraction(cell("sm"));
    measures_ |= activity.has_value();
    if (measures_) activity = activity.value_or(0);
    if (activity) gpu.utilization = gpu.utilization.value_or(0);
    if (!gpu.processes) gpu.processes.emplace();
    if (has("fb")) gpu.used_mib = gpu.used_mib.value_or(0);
    if (cell("pid") == "-") return;
    gpu.processes->push_back({.pid = std::string(cell("pid")),
                              .name = std::string(cell("command")),
                              .type = std::string(cell("type")),
                              .used_mib = quantity(cell("fb"), "MB"),
                              .utilization = activity});
    // A desktop's activity would hide an idle process beside it.
    if (activity && (is_user(gpu.processes->back()) || is_mps_server(gpu.processes->back())))
      gpu.utilization = std::min(1.0, gpu.utilization.value_or(0) + *activity);
    if (const std::optional<double> own = gpu.processes->back().used_mib)
      gpu.used_mib = gpu.used_mib.value_or(0) + *own;
  }

  void read_time(const std::string& stamp) {
    const bool is_new = std::exchange(stamp_, stamp) != stamp;
    const std::string_view date = cell("date");
    if (date.size() == 8 && has("time")) {
      if (!is_new) return;
      when_ = reader_.read_time(fmt::format("{}-{}-{} {}", date.substr(0, 4), date.substr(4, 2),
                                            date.substr(6), cell("time")));
      return;
    }
    when_ = {.snapshot = reader_.next_snapshot()};
    // Under `-o T` there is no date, but the times of day still show how long a sample holds.
    if (!is_new || !has("time") || times_of_day_.size() >= 16) return;
    times_of_day_.push_back(Clock().time_of(fmt::format("2001-01-01 {}", cell("time"))));
    reader_.store().suggest_snapshot_step(median_step(times_of_day_));
  }

  LogReader& reader_;
  SnapshotWriter writer_;
  std::vector<std::string> columns_;
  std::vector<std::string_view> words_;
  std::size_t width_ = 0;
  bool measures_ = false;
  std::string stamp_;
  std::vector<Time> times_of_day_;
  When when_;
  std::optional<Snapshot> gpu_;
};

}  // namespace

bool read_smi_monitor(InputFile& input, LogReader& reader) {
  // A rotated log starts with rows, and has its header only further down.
  std::vector<std::string> columns;
  for (std::string_view rest = input.window(); !rest.empty() && columns.empty();)
    columns = monitor_columns(take_line(rest));
  if (columns.empty()) return false;
  MonitorReader monitor(reader, std::move(columns));
  monitor.look_for_activity(input.window());
  for_each_line(input, [&](const Line& line) { monitor.read(line); });
  monitor.flush();
  return true;
}

}  // namespace infill::fleet
