// Reads what plain `nvidia-smi` prints: the time, and boxes of GPUs, MIG instances and processes.
// The widths and the columns have changed between drivers, so rows are read by their words.

#include <map>

#include <fmt/format.h>
#include <fmt/ranges.h>

#include "base/text.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/lines.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {
namespace {

using Words = std::vector<std::string_view>;

bool is_count(std::string_view word) {
  return !word.empty() && word.find_first_not_of("0123456789") == std::string_view::npos;
}

// Parses "9000MiB", or "9000MB" as drivers before 331 wrote it. Returns nullopt for other text.
std::optional<double> size_in(std::string_view word) {
  const std::string_view digits = word.substr(0, word.find('M'));
  return is_count(digits) && word.ends_with('B') ? quantity(digits, "MiB") : std::nullopt;
}

// Reads a cell such as "9000MiB / 15360MiB".
void read_sizes(auto& part, std::string_view cell) {
  const Words words = words_of(cell, " /");
  if (words.size() < 2) return;
  part.used_mib = size_in(words[words.size() - 2]);
  part.total_mib = size_in(words.back());
}

class PlainTableReader {
 public:
  explicit PlainTableReader(LogReader& reader) : reader_(reader), writer_(reader, "table") {}

  void read(const Line& line) {
    line_ = line.number;
    const std::string_view text = trimmed(line.text);
    if (text.empty()) return;
    const bool is_rule = text.starts_with('+');
    if (is_rule && box_ == Box::processes && has_rows_) end_table(true);
    if (!(is_rule || text.starts_with('|')) || !(text.ends_with('|') || text.ends_with('+'))) {
      is_cut_ |= text.starts_with('|');
      read_other(text, line.is_open && !is_rule);
    } else if (!is_rule && !read_title(text)) {
      read_row(words_of(text, "|"));
    }
  }

  // Passes the table's GPUs on, unless it was cut off before its list of processes ended.
  void end_table(bool is_closed) {
    if (box_ == Box::none) return;
    // A log may also have no lists at all, as `nvidia-smi | head` leaves it.
    const bool is_whole = is_closed || (box_ != Box::processes && !had_list_ && !gpus_.empty());
    if (!is_whole || is_cut_) {
      reader_.drop(line_);
      gpus_.clear();
    }
    had_list_ |= is_closed;
    for (auto& [index, gpu] : std::exchange(gpus_, {})) {
      reader_.identify(gpu.device, "", index);
      writer_.add(gpu, when_);
    }
    box_ = Box::none;
  }

 private:
  enum class Box : std::uint8_t { none, gpus, instances, processes };

  // Reads a line that is no whole row. It may be the time of the next table, which a new logger
  // writes right after the row at which the last one was killed.
  void read_other(std::string_view text, bool is_open) {
    if (is_open && box_ == Box::none) return reader_.drop(line_);
    constexpr std::size_t date_length = std::string_view("Fri Jul  3 12:00:00 2026").size();
    if (!parse_date(text) && text.size() > date_length)
      text.remove_prefix(text.size() - date_length);
    if (!parse_date(text)) return;
    end_table(false);
    next_ = reader_.read_time(text);
  }

  // Returns whether the row is the title of a box, or of its columns.
  bool read_title(std::string_view text) {
    if (text.starts_with("| NVIDIA-SMI") || (box_ == Box::none && mentions(text, {"GPU-Util"}))) {
      end_table(false);
      box_ = Box::gpus;
      is_cut_ = false;
      row_ = nullptr;
      when_ =
          std::exchange(next_, std::nullopt).value_or(When{.snapshot = reader_.next_snapshot()});
    } else if (box_ != Box::none && text.starts_with("| MIG devices")) {
      box_ = Box::instances;
    } else if (box_ != Box::none &&
               (text.starts_with("| Processes") || text.starts_with("| Compute processes"))) {
      box_ = Box::processes;
      has_rows_ = false;
      for (auto& entry : gpus_) entry.second.processes.emplace();
    } else if (box_ == Box::processes && !has_rows_) {
      if (mentions(text, {" PID "})) {
        has_instances_ = mentions(text, {" GI "});
        has_types_ = mentions(text, {" Type "});
      }
      has_rows_ = text.starts_with("|==");
    } else {
      return false;
    }
    return true;
  }

  void read_row(const Words& cells) {
    if (cells.empty()) return;
    const Words first = words_of(cells[0]);
    if (box_ == Box::gpus && cells.size() == 3) return read_gpu(cells, first);
    if (box_ == Box::gpus || first.empty()) return;
    const auto gpu = gpus_.find(std::string(first[0]));
    if (gpu == gpus_.end()) return;
    if (box_ == Box::processes) return read_process(gpu->second, first);
    if (cells.size() < 3 || first.size() < 2) return;
    Snapshot::Instance& instance = gpu->second.instances.emplace_back();
    instance.id = first[1];
    read_sizes(instance, cells[1]);
    if (const Words third = words_of(cells[2]); !third.empty() && is_count(third[0]))
      instance.sms = quantity(third[0], "SMs").value_or(0);
  }

  // A GPU has a row with its name and bus, one with its memory and utilisation, and one for MIG.
  void read_gpu(const Words& cells, const Words& first) {
    if (first.size() >= 3 && is_count(first[0]) && mentions(cells[1], {":"})) {
      row_ = &gpus_[std::string(first[0])];
      row_->device.index = first[0];
      // The last word is the persistence mode or, on Windows, the driver model.
      row_->device.model = fmt::format("{}", fmt::join(first.begin() + 1, first.end() - 1, " "));
    } else if (row_ != nullptr && !first.empty()) {
      read_sizes(*row_, cells[1]);
      const Words third = words_of(cells[2]);
      if (!third.empty() && (third[0].ends_with('%') || third[0] == "ERR!"))
        row_->read_utilization(third[0]);
    } else if (row_ != nullptr) {
      row_->device.has_mig = trimmed(cells[2]).starts_with("Enabled");
    }
  }

  void read_process(Snapshot& gpu, const Words& words) const {
    const std::size_t pid = has_instances_ ? 3 : 1;
    const std::size_t name = pid + (has_types_ ? 2 : 1);
    if (words.size() <= name || !is_count(words[pid]) || !gpu.processes) {
      gpu.processes.reset();  // The row says "Not Supported".
      return;
    }
    gpu.processes->push_back(
        {.pid = std::string(words[pid]),
         .name = fmt::format("{}", fmt::join(words.begin() + static_cast<std::ptrdiff_t>(name),
                                             words.end() - 1, " ")),
         .type = has_types_ ? std::string(words[pid + 1]) : "C",
         .instance = has_instances_ ? std::string(words[1]) : "",
         .used_mib = size_in(words.back())});
  }

  LogReader& reader_;
  SnapshotWriter writer_;
  std::int64_t line_ = 0;
  std::optional<When> next_;
  When when_;
  Box box_ = Box::none;
  std::map<std::string, Snapshot> gpus_;
  Snapshot* row_ = nullptr;  // The GPU whose rows are being read.
  bool is_cut_ = false;
  bool had_list_ = false;
  // These describe the box of processes.
  bool has_rows_ = false;
  bool has_instances_ = false;
  bool has_types_ = false;
};

}  // namespace

void read_smi_table(InputFile& input, LogReader& reader) {
  PlainTableReader table(reader);
  for_each_line(input, [&](const Line& line) { table.read(line); });
  table.end_table(false);
}

}  // namespace infill::fleet
