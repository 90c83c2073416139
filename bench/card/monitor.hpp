#pragma once

#include <optional>
#include <string>

namespace infill {

/// A `CardRecord` holds a card's driver and clocks during a measurement. A field that NVML does not
/// report stays nullopt.
struct CardRecord {
  std::string cuda;  ///< The CUDA version that the driver supports.
  std::optional<std::string> driver{};
  std::optional<unsigned> lowest_sm_mhz{};
  std::optional<unsigned> highest_sm_mhz{};
  std::optional<unsigned> memory_mhz{};
  std::optional<bool> was_throttled{};  ///< Whether power or heat lowered the clocks.
};

/// A `CardMonitor` reads a card's clocks through NVML, which it loads at run time. It never changes
/// a setting.
class CardMonitor {
 public:
  CardMonitor(const std::string& uuid, std::string cuda);
  CardMonitor(const CardMonitor&) = delete;
  CardMonitor& operator=(const CardMonitor&) = delete;
  ~CardMonitor();

  /// Reads the clocks once, and adds them to the record.
  void sample();
  [[nodiscard]] const CardRecord& record() const noexcept { return record_; }

 private:
  /// Calls the NVML function `name`, and returns whether it exists and succeeded.
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  void* library_;
  void* device_ = nullptr;
  CardRecord record_;
};

}  // namespace infill
