// Reads the CSV of nvidia-smi's --query-gpu and --query-compute-apps.

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/smi/csv_columns.hpp"
#include "fleet/logs/smi/rounds.hpp"

namespace infill::fleet {
namespace {

class QueryCsvReader {
 public:
  QueryCsvReader(CsvReader table, LogReader& reader, bool has_header)
      : table_(std::move(table)),
        reader_(reader),
        columns_(table_),
        writer_(reader, columns_.lists_processes() ? "apps" : "csv"),
        has_header_(has_header) {}

  void read() {
    bool has_seen_end = false;
    while (table_.next()) {
      has_seen_end = table_.has_open_end();
      if (take_header()) continue;
      if (is_cut()) {
        reader_.drop(table_.line());
        continue;
      }
      try {
        read_row();
      } catch (const InputError& error) {
        table_.fail(error.what());
      }
      last_cell_ = table_.text(table_.cell_count() - 1);
      ++rows_;
    }
    // `next` passes over a row that was cut off in its first cell, as it does over a message.
    if (table_.has_open_end() && !has_seen_end) reader_.drop(table_.line() - 1);
    if (rows_ == 0 && misfit_ > 0 && !has_header_) {
      throw InputError(
          fmt::format("its rows have {} cells, but {} columns are named. Check --columns", misfit_,
                      table_.header().size()));
    }
    release_rows();
    reader_.columns_of_machine() = table_.header();
  }

 private:
  // Returns whether the row is a header. A logger that is started again writes one, perhaps with
  // other columns, and perhaps at the end of the row at which it was killed.
  bool take_header() {
    const std::string_view last = table_.text(table_.cell_count() - 1);
    if (!CsvColumns::is_heading(table_.text(0)) && !CsvColumns::is_heading(table_.text(1)) &&
        !CsvColumns::is_heading(last) && (last.empty() || last != trimmed(table_.header().back())))
      return false;
    const std::string_view first = table_.text(0);
    // A header that begins with a date, a number, a UUID or a model has a cut-off row before it.
    if (table_.has_open_end() || (!first.empty() && first.front() <= '9') ||
        first.starts_with("GPU-") || first.starts_with("NVIDIA ")) {
      reader_.drop(table_.line());
    } else {
      table_.take_row_as_header();
      columns_ = CsvColumns(table_);
    }
    return true;
  }

  // Returns whether the row may be what is left of a longer one.
  bool is_cut() {
    const std::size_t cells = table_.cell_count();
    // A spreadsheet may end the header with a separator.
    const std::size_t wanted =
        table_.header().size() - (trimmed(table_.header().back()).empty() ? 1 : 0);
    // A process's name may hold commas.
    if (cells < wanted ||
        (cells > wanted && !columns_.lists_processes() && !table_.text(wanted).empty())) {
      misfit_ = table_.has_open_end() ? misfit_ : cells;
      return true;
    }
    // A row that was cut off in its time, and then continued by a new logger, has two times there.
    if (!stamp_.empty() && columns_.time().size() > stamp_.size() &&
        columns_.time().front() == stamp_.front() && !parse_date(columns_.time()) &&
        columns_.time().find(stamp_.substr(0, 5), 1) != std::string_view::npos)
      return true;
    if (!table_.has_open_end()) return false;
    // A last row without a line end is whole only if its last cell cannot go on.
    const std::string_view last = table_.text(cells - 1);
    const bool has_unit =
        std::ranges::any_of(std::array{" MiB", "%", " W", " MHz", "]"},
                            [&](const char* unit) { return last.ends_with(unit); });
    return !has_unit && (last != last_cell_ || parse_double(last).value_or(0) != 0);
  }

  void read_row() {
    if (!columns_.has_times()) {
      when_ = {.snapshot = columns_.lists_processes() ? 0 : reader_.next_snapshot()};
    } else if (columns_.time() != stamp_ || stamp_.empty()) {
      when_ = reader_.read_time(columns_.time());
      stamp_ = columns_.time();
    }
    columns_.read(gpu_);
    if (columns_.names_gpus() && columns_.uuid().empty() && columns_.number().empty())
      throw InputError(
          "the row does not say which GPU it is about. Give the file as nvidia-smi wrote it");
    if (columns_.names_gpus() || columns_.lists_processes() || !columns_.has_times()) {
      if (!columns_.names_gpus() && rows_ == 0) {
        reader_.warn("it has no column uuid or index, so its rows are taken to be of one GPU");
      }
      reader_.identify(gpu_.device, columns_.uuid(),
                       columns_.names_gpus() ? columns_.number() : "0");
      if (columns_.lists_processes())
        return writer_.add_process(gpu_.device, columns_.process(), when_);
      return writer_.add(gpu_, when_);
    }
    waiting_.emplace_back(gpu_, when_);
    if (rounds_ || waiting_.size() == rows_for_rounds) release_rows();
  }

  // Passes on the rows that do not say which GPU they are about, once their rounds are known.
  void release_rows() {
    if (waiting_.empty()) return;
    if (!rounds_) {
      std::vector<Time> times;
      times.reserve(waiting_.size());
      for (const auto& row : waiting_) times.push_back(row.second.time.value_or(0));
      rounds_.emplace(times);
      reader_.warn(
          fmt::format("it has no column uuid or index. From the times of its rows, it is taken to "
                      "be of {} GPU{}",
                      rounds_->gpus(), rounds_->gpus() == 1 ? "" : "s"));
    }
    for (auto& [gpu, when] : waiting_) {
      gpu.device.index = std::to_string(rounds_->gpu_at(when.time.value_or(0)));
      reader_.identify(gpu.device, "", gpu.device.index);
      writer_.add(gpu, when);
    }
    waiting_.clear();
  }

  static constexpr std::size_t rows_for_rounds = 1024;

  CsvReader table_;
  LogReader& reader_;
  CsvColumns columns_;
  SnapshotWriter writer_;
  bool has_header_;
  std::int64_t rows_ = 0;
  std::size_t misfit_ = 0;  // The cells in the last row that had too many or too few.
  std::string last_cell_;
  std::string stamp_;
  When when_;
  Snapshot gpu_;
  std::vector<std::pair<Snapshot, When>> waiting_;
  std::optional<Rounds> rounds_;
};

}  // namespace

bool read_smi_csv(InputFile& input, LogReader& reader, const std::vector<std::string>& columns) {
  // Rows at the very start belong to the columns that are given, even if a header comes later.
  std::string_view start = input.window();
  if (columns.empty() ||
      mentions(take_line(start), {"timestamp", "memory.", "utilization.", "pid"})) {
    for (const std::string_view heading : {"memory.used", "utilization.gpu", "pid", "timestamp",
                                           "uuid", "index", "memory.free", "utilization.memory"}) {
      if (std::optional<CsvReader> table = CsvReader::find_header(input, heading)) {
        QueryCsvReader(*std::move(table), reader, true).read();
        return true;
      }
    }
  }
  if (columns.empty()) return false;
  QueryCsvReader(CsvReader::without_header(input, columns), reader, false).read();
  return true;
}

}  // namespace infill::fleet
