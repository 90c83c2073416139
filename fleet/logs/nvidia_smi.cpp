// Reads the output of `nvidia-smi -q`, and the tables of --query-gpu and --query-compute-apps.

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/csv.hpp"
#include "base/text.hpp"
#include "fleet/clock.hpp"
#include "fleet/logs/log_reader.hpp"

namespace infill::fleet {
namespace {

// Parses a value such as "538 MiB", or "538" under --format=csv,nounits. Returns nullopt for "N/A",
// "[Not Supported]" and the like.
std::optional<double> quantity(std::string_view text, std::string_view unit) {
  if (text.empty() || text.starts_with('[') || text.starts_with("N/A") ||
      text.starts_with("Unknown") || text.starts_with("Not ") || text.starts_with("Insufficient") ||
      text.starts_with("GPU ")) {
    return std::nullopt;
  }
  const auto value =
      parse_number(trimmed(text.substr(0, text.size() - (text.ends_with(unit) ? unit.size() : 0))));
  if (!value)
    throw InputError(
        fmt::format("\"{}\" is not a number of {}. Give the file as nvidia-smi wrote it",
                    printable(text, 40), unit));
  return value;
}

bool is_uuid(std::string_view text) { return text.starts_with("GPU-"); }

class SmiLogReader {
 public:
  explicit SmiLogReader(LogReader& reader)
      : reader_(reader), when_{.snapshot = reader.next_snapshot()} {}

  void read(std::string_view line) {
    const std::size_t indent = line.find_first_not_of(' ');
    if (indent == std::string_view::npos) return;
    if (line.starts_with("GPU ") && line.find(" : ") == std::string_view::npos) {
      end_gpu();
      gpu_ = std::make_unique<Series>(Series{
          .gpu = fmt::format("{} in {}", trimmed(line.substr(4)), reader_.file()), .source = "-q"});
      return;
    }
    const std::size_t colon = line.find(" : ");
    const std::string_view key = trimmed(line.substr(0, colon));
    const std::string_view value =
        colon == std::string_view::npos ? "" : trimmed(line.substr(colon + 3));
    if (indent == 0 && key == "Timestamp") {
      end_gpu();
      when_.time = parse_time(value);
    }
    if (indent == 4) section_ = key;
    if (gpu_) read_field(*gpu_, indent, key, value);
  }

  void end_gpu() {
    if (!gpu_) return;
    if (!processes_ && !memory_)
      reader_.warn(
          "a GPU's section has neither its processes nor its memory. Was the log cut off?");
    // The memory in use counts only if the log does not list the GPU's processes, since even a free
    // GPU can have memory in use.
    for (const auto& [metric, value] : {std::pair(Metric::processes, processes_),
                                        {Metric::memory_mib, processes_ ? std::nullopt : memory_},
                                        {Metric::utilization, utilization_}}) {
      gpu_->metric = metric;
      if (value) reader_.add(reader_.open(*gpu_), when_, *value);
    }
    gpu_.reset();
    processes_ = memory_ = utilization_ = std::nullopt;
  }

 private:
  void read_field(Series& gpu, std::size_t indent, std::string_view key, std::string_view value) {
    if (indent == 4 && key == "Product Name") gpu.model = value;
    if (indent == 4 && key == "GPU UUID" && is_uuid(value)) gpu.gpu = value;
    if (indent == 4 && key == "Processes" && value == "None") processes_ = 0;
    if (section_ == "Processes" && key == "Process ID") processes_ = processes_.value_or(0) + 1;
    if (indent == 8 && section_ == "FB Memory Usage" && key == "Used")
      memory_ = quantity(value, "MiB");
    if (indent == 8 && section_ == "Utilization" && lowercase(key) == "gpu") {
      if (const auto percent = quantity(value, "%")) utilization_ = *percent / 100;
    }
  }

  LogReader& reader_;
  When when_;
  std::string section_;
  std::unique_ptr<Series> gpu_;
  std::optional<double> processes_;
  std::optional<double> memory_;
  std::optional<double> utilization_;
};

class TableReader {
 public:
  TableReader(CsvReader table, LogReader& reader) : table_(std::move(table)), reader_(reader) {
    if (!pid_ && !memory_ && !utilization_)
      table_.fail("it has no column pid, memory.used or utilization.gpu. Query one of them");
    if (uuid_) return;
    reader_.warn(
        gpu_id_ ? "it has no uuid column, so its GPUs count apart from those of every other file"
                : "it has no uuid or index column, so it is taken to be of one GPU");
  }

  void read() {
    while (table_.next()) {
      // A loop that appends to the file repeats the header.
      if (table_.text(0) == trimmed(table_.header()[0])) continue;
      table_.require_cells(table_.header().size());
      try {
        read_row();
      } catch (const InputError& error) {
        table_.fail(error.what());
      }
    }
  }

 private:
  using Column = std::optional<std::size_t>;

  [[nodiscard]] Column any_of(std::initializer_list<std::string_view> names) const {
    for (const std::string_view name : names) {
      if (const Column column = table_.find(name)) return column;
    }
    return std::nullopt;
  }

  [[nodiscard]] std::string_view cell(Column column) const {
    return column ? table_.text(*column) : "";
  }

  void read_row() {
    When when{.snapshot = pid_ ? 0 : reader_.next_snapshot()};
    if (time_) {
      if (cell(time_) != last_stamp_ || !last_time_)
        last_time_ = parse_time(last_stamp_ = cell(time_));
      when.time = last_time_;
    }
    Series series{is_uuid(cell(uuid_))
                      ? std::string(cell(uuid_))
                      : fmt::format("{} in {}", gpu_id_ ? cell(gpu_id_) : "0", reader_.file()),
                  std::string(cell(model_))};
    const auto add = [&](Metric metric, std::optional<double> value, double scale) {
      series.metric = metric;
      if (value) reader_.add(reader_.open(series), when, *value * scale);
    };
    series.is_partial = pid_.has_value();
    if (pid_) return add(Metric::processes, 1, 1);
    add(Metric::memory_mib, quantity(cell(memory_), "MiB"), 1);
    add(Metric::utilization, quantity(cell(utilization_), "%"), 0.01);
  }

  CsvReader table_;
  LogReader& reader_;
  Column time_ = any_of({"timestamp"});
  Column uuid_ = any_of({"uuid", "gpu_uuid"});
  Column gpu_id_ = any_of({"index", "pci.bus_id", "gpu_bus_id", "serial", "gpu_serial"});
  Column pid_ = any_of({"pid"});
  Column model_ = pid_ ? any_of({"gpu_name"}) : any_of({"name", "gpu_name"});
  Column memory_ = any_of({"memory.used"});
  Column utilization_ = any_of({"utilization.gpu"});
  std::string last_stamp_;
  std::optional<Time> last_time_;
};

}  // namespace

void read_smi_log(InputFile& input, LogReader& reader) {
  SmiLogReader log(reader);
  for_each_line(input, [&](std::string_view line) { log.read(line); });
  log.end_gpu();
}

bool read_smi_table(InputFile& input, LogReader& reader) {
  for (const std::string_view heading :
       {"memory.used", "utilization.gpu", "pid", "timestamp", "uuid", "index"}) {
    if (std::optional<CsvReader> table = CsvReader::find_header(input, heading)) {
      TableReader(*std::move(table), reader).read();
      return true;
    }
  }
  return false;
}

}  // namespace infill::fleet
