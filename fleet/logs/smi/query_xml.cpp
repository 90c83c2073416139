// Reads the output of `nvidia-smi -q -x` with Expat, which needs no whole document in memory. A log
// holds one document for each sample.

#include <expat.h>

#include <exception>
#include <memory>

#include <fmt/format.h>

#include <infill/error.hpp>

#include "base/text.hpp"
#include "fleet/logs/formats.hpp"
#include "fleet/logs/lines.hpp"
#include "fleet/logs/smi/snapshot.hpp"

namespace infill::fleet {
namespace {

// Builds snapshots from the elements of the documents, which it gets by their paths from the root.
class XmlElements {
 public:
  explicit XmlElements(LogReader& reader) : reader_(reader), writer_(reader, "-x") {}

  void begin_document() { when_ = {.snapshot = reader_.next_snapshot()}; }

  void begin(std::string_view path, std::string_view id) {
    if (path == "/gpu") {
      gpu_ = {};
      bus_ = id;
      uuid_.clear();
    }
    if (path == "/gpu/mig_devices/mig_device") gpu_.instances.emplace_back();
    if (path == "/gpu/processes") gpu_.processes.emplace();
    if (path == "/gpu/processes/process_info" && gpu_.processes) gpu_.processes->emplace_back();
  }

  void end(std::string_view path, std::string_view text) {
    if (path == "/timestamp") when_ = reader_.read_time(text);
    if (!enter(path, "/gpu")) return;
    if (path.empty()) {
      reader_.identify(gpu_.device, uuid_, bus_);
      writer_.add(gpu_, when_);
    } else if (enter(path, "/mig_devices/mig_device/")) {
      end_in_instance(gpu_.instances.back(), path, text);
    } else if (enter(path, "/processes/process_info/") && gpu_.processes) {
      end_in_process(gpu_.processes->back(), path, text);
    } else {
      end_in_gpu(path, text);
    }
  }

 private:
  // Removes `start` from the front of `path`, and returns whether it was there.
  static bool enter(std::string_view& path, std::string_view start) {
    if (!path.starts_with(start)) return false;
    path.remove_prefix(start.size());
    return true;
  }

  void end_in_gpu(std::string_view path, std::string_view text) {
    if (path == "/product_name") gpu_.device.model = text;
    if (path == "/uuid") uuid_ = text;
    if (path == "/minor_number" && text != "N/A") gpu_.device.index = text;
    if (path == "/mig_mode/current_mig") gpu_.device.has_mig = text == "Enabled";
    if (path == "/fb_memory_usage/used") gpu_.used_mib = quantity(text, "MiB");
    if (path == "/fb_memory_usage/total") gpu_.total_mib = quantity(text, "MiB");
    if (path == "/utilization/gpu_util") gpu_.read_utilization(text);
    if (path == "/utilization/encoder_util" || path == "/utilization/decoder_util")
      gpu_.other_activity = std::max(gpu_.other_activity, fraction(text));
    // A card that cannot list its processes says "N/A" here.
    if (path == "/processes" && mentions(text, {"N/A", "Not "})) gpu_.processes.reset();
  }

  static void end_in_instance(Snapshot::Instance& instance, std::string_view path,
                              std::string_view text) {
    if (path == "gpu_instance_id") instance.id = text;
    if (path.ends_with("/multiprocessor_count")) instance.sms = quantity(text, "SMs").value_or(0);
    if (path.ends_with("fb_memory_usage/used")) instance.used_mib = quantity(text, "MiB");
    if (path.ends_with("fb_memory_usage/total")) instance.total_mib = quantity(text, "MiB");
  }

  static void end_in_process(Process& process, std::string_view path, std::string_view text) {
    if (path == "pid") process.pid = text;
    if (path == "type") process.type = text;
    if (path == "process_name") process.name = text;
    if (path == "gpu_instance_id") process.instance = text;
    if (path == "used_memory") process.used_mib = quantity(text, "MiB");
  }

  LogReader& reader_;
  SnapshotWriter writer_;
  When when_;
  Snapshot gpu_;
  std::string bus_;
  std::string uuid_;
};

// Feeds one document after another to Expat.
class XmlDocuments {
 public:
  explicit XmlDocuments(LogReader& reader) : reader_(reader), elements_(reader) {}

  void read(const Line& line) {
    line_ = line.number;
    // Each declaration begins a document, also where a killed logger left the last one unfinished.
    for (std::string_view rest = line.text; !rest.empty();) {
      const std::string_view part = rest.substr(0, rest.find("<?xml", 1));
      rest.remove_prefix(part.size());
      if (part.starts_with("<?xml") || (!parser_ && mentions(part, {"<nvidia_smi_log"}))) restart();
      if (parser_) feed(part);
    }
    if (parser_) feed("\n");
  }

  void finish() {
    if (parser_) reader_.drop(line_);
  }

 private:
  static constexpr std::size_t most_bytes = 64 * KiB;  // Of an element's path, and of its text.

  void restart() {
    finish();
    parser_.reset(XML_ParserCreate(nullptr));
    if (!parser_) throw std::bad_alloc();
    XML_SetUserData(parser_.get(), this);
    XML_SetElementHandler(
        parser_.get(),
        [](void* self, const char* name, const char** attributes) {
          guard(self, [&](XmlDocuments& documents) { documents.begin(name, attributes); });
        },
        [](void* self, const char* /*name*/) {
          guard(self, [](XmlDocuments& documents) { documents.end(); });
        });
    XML_SetCharacterDataHandler(parser_.get(), [](void* self, const char* text, int length) {
      guard(self, [&](XmlDocuments& documents) {
        if (documents.text_.size() < most_bytes)
          documents.text_.append(text, static_cast<std::size_t>(length));
      });
    });
    depth_ = 0;
    path_.clear();
    is_done_ = false;
    elements_.begin_document();
  }

  // Runs a handler. An exception must not pass through Expat, which is C, so `feed` throws it.
  static void guard(void* self, auto handler) noexcept {
    auto& documents = *static_cast<XmlDocuments*>(self);
    try {
      if (!documents.error_ && !documents.is_done_) handler(documents);
    } catch (...) {
      documents.error_ = std::current_exception();
    }
  }

  void feed(std::string_view text) {
    const bool is_valid =
        XML_Parse(parser_.get(), text.data(), static_cast<int>(text.size()), 0) == XML_STATUS_OK;
    if (error_) std::rethrow_exception(error_);
    if (!is_valid && !is_done_) {
      reader_.warn(
          fmt::format("line {}: the XML is broken ({}), so the rest of its sample was dropped",
                      line_, XML_ErrorString(XML_GetErrorCode(parser_.get()))));
    }
    if (!is_valid || is_done_) parser_.reset();
  }

  void begin(std::string_view name, const char** attributes) {
    text_.clear();
    if (depth_++ == 0) return;
    if (path_.size() > most_bytes) throw InputError("its elements are nested too deeply");
    path_.append("/").append(name);
    std::string_view id;
    for (; *attributes != nullptr; attributes += 2) {
      if (std::string_view(attributes[0]) == "id") id = attributes[1];
    }
    elements_.begin(path_, id);
  }

  void end() {
    is_done_ = --depth_ == 0;
    if (is_done_) return;
    std::ranges::replace(text_, '\n', ' ');
    elements_.end(path_, trimmed(text_));
    text_.clear();
    path_.erase(path_.rfind('/'));
  }

  LogReader& reader_;
  XmlElements elements_;
  // This is null between documents.
  std::unique_ptr<XML_ParserStruct, void (*)(XML_Parser)> parser_{nullptr, XML_ParserFree};
  std::int64_t line_ = 0;
  int depth_ = 0;
  bool is_done_ = false;
  std::string path_;
  std::string text_;
  std::exception_ptr error_;
};

}  // namespace

void read_smi_xml(InputFile& input, LogReader& reader) {
  XmlDocuments documents(reader);
  for_each_line(input, [&](const Line& line) { documents.read(line); });
  documents.finish();
}

}  // namespace infill::fleet
