#pragma once

#include <optional>
#include <string>

#include "node/daemon/nvml.hpp"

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

  /// Reads the clocks once, and adds them to the record.
  void sample();
  [[nodiscard]] const CardRecord& record() const noexcept { return record_; }

 private:
  node::Nvml nvml_;
  void* device_ = nullptr;
  CardRecord record_;
};

}  // namespace infill
