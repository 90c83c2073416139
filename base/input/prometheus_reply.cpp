#include "base/input/prometheus_reply.hpp"

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/input/json_cursor.hpp"
#include "base/input/numbers.hpp"
#include "base/json.hpp"
#include "base/text.hpp"

namespace infill {
namespace {

// Collects one [time, "value"] pair, or a list of such pairs.
struct SampleList : JsonHandler<SampleList> {
  void reset() {
    JsonHandler::reset();
    all.clear();
    is_valid = true;
    awaits_value = false;
  }

  bool String(const char* text, rapidjson::SizeType length, bool /*copy*/) {
    const std::string_view whole(text, length);
    const std::optional<double> number = parse_double(whole == "+Inf" ? "inf" : whole);
    is_valid &= number.has_value();
    if (!awaits_value) all.emplace_back();
    (awaits_value ? all.back().value : all.back().seconds) = number.value_or(0);
    awaits_value = !awaits_value;
    return true;
  }
  bool RawNumber(const char* text, rapidjson::SizeType length, bool copy) {
    return String(text, length, copy);
  }
  bool Default() {
    is_valid = false;
    return true;
  }

  std::vector<PrometheusSeries::Sample> all;
  bool is_valid = true;
  bool awaits_value = false;
};

class ReplyReader {
 public:
  ReplyReader(InputFile& input, const std::function<void(const PrometheusSeries&)>& visit,
              const std::function<void(const std::string&)>& warn)
      : input_(input), visit_(visit), warn_(warn), cursor_(input) {}

  void read() {
    for (; cursor_.peek() == '{'; ++replies_) read_reply();
    cursor_.expect_end();
  }

 private:
  ParsedJson small_value() { return ParsedJson::parse(cursor_.skip(), nullptr, false); }

  static std::string text_of(const ParsedJson& value) {
    return value.is_string() ? value.get<std::string>() : "";
  }

  [[noreturn]] void fail(std::string_view why) const {
    throw InputError(fmt::format("before byte {}: {}", input_.offset(), why));
  }

  void read_reply() {
    std::map<std::string, std::string> members;
    bool has_result = false;
    cursor_.for_each_member([&](const std::string& key) {
      if (key == "data" && cursor_.peek() == '{') {
        has_result = read_data();
        return;
      }
      const ParsedJson value = small_value();
      members[key] = text_of(value);
      if (key != "warnings" || !warn_) return;
      for (const ParsedJson& warning : value) warn_(text_of(warning));
    });
    if (members["status"] == "error") {
      throw InputError(fmt::format("Prometheus refused the query ({}): {}",
                                   printable(members["errorType"]),
                                   printable(members["error"], 300)));
    }
    if (!has_result)
      fail("it is JSON, but no reply of Prometheus's query API. Save the reply whole");
  }

  // Returns whether the data has a result.
  bool read_data() {
    bool has_result = false;
    cursor_.for_each_member([&](const std::string& key) {
      if (key != "result") return static_cast<void>(cursor_.skip());
      has_result = true;
      cursor_.for_each_item([&] { read_series(); });
    });
    return has_result;
  }

  void read_series() {
    if (cursor_.peek() != '{') fail("the result is not a list of series. Query a metric by name");
    PrometheusSeries series{.labels = {}, .samples = {}, .reply = replies_};
    samples_.reset();
    cursor_.for_each_member([&](const std::string& key) {
      series.is_range |= key == "values";
      if (key == "values" || key == "value") return static_cast<void>(cursor_.read(samples_));
      const ParsedJson value = small_value();
      if (key != "metric" || !value.is_object()) return;
      for (const auto& label : value.items()) series.labels[label.key()] = text_of(label.value());
    });
    if (!samples_.is_valid || samples_.awaits_value)
      fail("a series has a sample that is not a time and a number");
    series.samples = samples_.all;
    try {
      visit_(series);
    } catch (const InputError& error) {
      fail(error.what());
    }
  }

  InputFile& input_;
  const std::function<void(const PrometheusSeries&)>& visit_;
  const std::function<void(const std::string&)>& warn_;
  JsonCursor cursor_;
  SampleList samples_;
  std::size_t replies_ = 0;
};

}  // namespace

void read_prometheus_replies(InputFile& input,
                             const std::function<void(const PrometheusSeries&)>& visit,
                             const std::function<void(const std::string&)>& warn) {
  ReplyReader(input, visit, warn).read();
}

}  // namespace infill
