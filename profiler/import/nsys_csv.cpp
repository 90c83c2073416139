#include <array>
#include <charconv>

#include <fmt/format.h>

#include "base/text.hpp"
#include "base/units.hpp"
#include "profiler/import/csv_formats.hpp"

namespace infill {
namespace {

// A column whose heading ends in its unit, such as "Start (ns)".
struct UnitColumn {
  UnitColumn(const CsvReader& table, std::string_view name) : index(table.column(name)) {
    const std::string& heading = table.header()[index];
    const auto open = heading.find_first_of("([");
    if (open != std::string::npos)
      unit = heading.substr(open + 1, heading.find_first_of(")]") - open - 1);
  }

  std::size_t index;
  std::string unit;
};

// Finds the columns of an Nsight Systems table, and converts the table's current row.
class NsysTable {
 public:
  explicit NsysTable(const CsvReader& table) : table_(table) {}

  void add_row(Recording& recording) const {
    table_.require_cells(table_.header().size());
    const Duration start = time(start_);
    Activity activity{.device = add_device(recording),
                      .stream = optional_count(stream_),
                      .correlation = optional_count(correlation_),
                      .time = {start, start + time(duration_)}};
    const std::string_view name = table_.text(name_);
    if (name.empty()) table_.fail("the row has no name. Copy or export the file again");
    if (table_.number(grid_[0])) {
      recording.add_kernel(name, footprint(), activity);
      return;
    }
    const std::string label = lowercase(name);
    if (label.find("graph") != std::string::npos) {
      recording.graph_launches.push_back(activity.correlation);
      // A transfer is named like "[CUDA memcpy Host-to-Device]".
    } else if (label.starts_with('[')) {
      activity.kind =
          label.find("memset") != std::string::npos ? StepKind::memset : copy_kind(name);
      recording.add_transfer(activity);
    } else {
      ++recording.unusable;
    }
  }

  [[nodiscard]] bool rounds_shared_memory() const {
    return bytes_in(1, static_shared_.unit, 1) >= 100'000;
  }

 private:
  using Columns = std::array<std::size_t, 3>;

  template <class T>
  [[nodiscard]] T known_unit(const UnitColumn& column, std::optional<T> value) const {
    if (value) return *value;
    table_.fail(fmt::format("column \"{}\" has no unit that infill knows. Export it again",
                            printable(table_.header()[column.index])));
  }

  [[nodiscard]] Duration time(const UnitColumn& column) const {
    return known_unit(column, time_in(table_.required_number(column.index), column.unit));
  }

  [[nodiscard]] Bytes bytes(const UnitColumn& column) const {
    return known_unit(column, bytes_in(table_.required_number(column.index), column.unit, 0.001));
  }

  [[nodiscard]] std::int64_t optional_count(std::optional<std::size_t> column) const {
    return column ? whole_number(table_.number(*column).value_or(-1)) : -1;
  }

  template <class T>
  [[nodiscard]] T count(std::size_t column) const {
    return narrow_or_invalid<T>(whole_number(table_.required_number(column)));
  }

  [[nodiscard]] Footprint footprint() const {
    const auto dim = [&](const Columns& at) {
      return Dim3{count<std::uint32_t>(at[0]), count<std::uint32_t>(at[1]),
                  count<std::uint32_t>(at[2])};
    };
    return {dim(grid_), dim(block_), count<int>(registers_),
            bytes(static_shared_) + bytes(dynamic_shared_)};
  }

  // Adds the row's device to the recording and returns its number. The cell looks like "NVIDIA RTX
  // A4000 (0)".
  std::int16_t add_device(Recording& recording) const {
    std::string_view text = device_ ? table_.text(*device_) : "";
    std::int16_t id = 0;
    if (const auto open = text.rfind(" ("); open != std::string_view::npos) {
      std::from_chars(text.begin() + open + 2, text.end(), id);
      text = text.substr(0, open);
    }
    if (!recording.devices.contains(id)) recording.devices[id].name = printable(text);
    return id;
  }

  const CsvReader& table_;
  UnitColumn start_{table_, "Start"};
  UnitColumn duration_{table_, "Duration"};
  UnitColumn static_shared_{table_, "StcSMem"};
  UnitColumn dynamic_shared_{table_, "DymSMem"};
  Columns grid_{table_.column("GrdX"), table_.column("GrdY"), table_.column("GrdZ")};
  Columns block_{table_.column("BlkX"), table_.column("BlkY"), table_.column("BlkZ")};
  std::size_t registers_ = table_.column("Reg/Trd");
  std::size_t name_ = table_.column("Name");
  std::optional<std::size_t> device_ = table_.find("Device");
  std::optional<std::size_t> stream_ = table_.find("Strm");
  std::optional<std::size_t> correlation_ = table_.find("CorrId");
};

}  // namespace

void read_nsys_csv(CsvReader& table, Recording& recording) {
  const NsysTable rows(table);
  while (table.next()) {
    rows.add_row(recording);
  }
  if (rows.rounds_shared_memory()) {
    recording.warnings.emplace_back(
        "this export rounds shared memory to about 1 KB; the SQLite export has it exactly");
  }
}

}  // namespace infill
