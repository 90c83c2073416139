// Reads the replies of Prometheus's query and query_range, holding one series in memory at a time.

#include <fmt/format.h>
#include <nlohmann/json.hpp>

#include <infill/error.hpp>

#include "base/input/json_cursor.hpp"
#include "base/text.hpp"
#include "fleet/clock.hpp"
#include "fleet/logs/dcgm.hpp"

namespace infill::fleet {
namespace {

// Collects the numbers of one [time, "value"] pair, or of a list of such pairs.
struct Numbers : JsonHandler<Numbers> {
  void reset() {
    JsonHandler::reset();
    all.clear();
    is_valid = true;
  }

  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::optional<double> number = parse_number({text, length});
    all.push_back(number.value_or(0));
    is_valid &= number.has_value();
    return true;
  }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool copy) {
    return String(text, length, copy);
  }
  bool Default() {
    is_valid = false;
    return true;
  }

  std::vector<double> all;
  bool is_valid = true;
};

class ReplyReader {
 public:
  ReplyReader(InputFile& input, LogReader& reader)
      : input_(input), reader_(reader), cursor_(input) {}

  // Reads every reply in the file, which may hold several, one after another.
  void read() {
    while (cursor_.peek() == '{') read_reply();
    cursor_.expect_end();
  }

 private:
  nlohmann::json small_value() { return nlohmann::json::parse(cursor_.skip(), nullptr, false); }

  static std::string text_of(const nlohmann::json& value) {
    return value.is_string() ? value.get<std::string>() : "";
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw InputError(fmt::format("before byte {}: {}", input_.offset(), why));
  }

  void read_reply() {
    std::map<std::string, std::string> members;
    cursor_.for_each_member([&](const std::string& key) {
      if (key == "data" && cursor_.peek() == '{') return read_data();
      const nlohmann::json value = small_value();
      members[key] = text_of(value);
      if (key != "warnings") return;
      for (const nlohmann::json& warning : value)
        reader_.warn("Prometheus warns: " + text_of(warning));
    });
    if (members["status"] == "success") return;
    if (members["status"] != "error")
      fail("it is JSON, but no reply of Prometheus's query API. Save the reply whole");
    fail(fmt::format("Prometheus refused the query ({}): {}", printable(members["errorType"]),
                     printable(members["error"], 300)));
  }

  void read_data() {
    cursor_.for_each_member([&](const std::string& key) {
      if (key != "result") return static_cast<void>(cursor_.skip());
      cursor_.for_each_item([&] { read_series(); });
    });
  }

  void read_series() {
    if (cursor_.peek() != '{')
      fail("the result is not a list of series. Query the exporter's metrics by name");
    Labels labels;
    numbers_.reset();
    cursor_.for_each_member([&](const std::string& key) {
      if (key == "values" || key == "value") return static_cast<void>(cursor_.read(numbers_));
      const nlohmann::json value = small_value();
      if (key != "metric" || !value.is_object()) return;
      for (const auto& label : value.items()) labels[label.key()] = text_of(label.value());
    });
    if (labels["__name__"].empty())
      fail("a series has lost its name. Query the exporter's metrics without functions or sums");
    if (!numbers_.is_valid || numbers_.all.size() % 2 != 0)
      fail("a series has a sample that is not a time and a number");
    try {
      const std::optional<DcgmSeries> series = open_dcgm(labels["__name__"], labels, reader_);
      for (std::size_t i = 0; series && i < numbers_.all.size(); i += 2) {
        reader_.add(series->handle, {time_at(numbers_.all[i])},
                    numbers_.all[i + 1] * series->scale);
      }
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  InputFile& input_;
  LogReader& reader_;
  JsonCursor cursor_;
  Numbers numbers_;
};

}  // namespace

void read_replies(InputFile& input, LogReader& reader) { ReplyReader(input, reader).read(); }

}  // namespace infill::fleet
