#pragma once

#include <optional>
#include <string>

namespace infill {

/// What a card was like while it was measured. What NVML does not tell stays unknown.
struct CardRecord {
  std::string cuda;  ///< The driver's version of it.
  std::optional<std::string> driver{};
  std::optional<unsigned> lowest_sm_mhz{};
  std::optional<unsigned> highest_sm_mhz{};
  std::optional<unsigned> memory_mhz{};
  std::optional<bool> was_throttled{};  ///< For power or heat.
};

/// Reads clocks through NVML, which is loaded at run time. It calls nothing that sets anything.
class CardMonitor {
 public:
  CardMonitor(const std::string& uuid, std::string cuda);
  CardMonitor(const CardMonitor&) = delete;
  CardMonitor& operator=(const CardMonitor&) = delete;
  ~CardMonitor();

  void sample();
  [[nodiscard]] const CardRecord& record() const noexcept { return record_; }

 private:
  template <class... Arguments>
  bool call(const char* name, Arguments... arguments) const;

  void* library_;
  void* device_ = nullptr;
  CardRecord record_;
};

}  // namespace infill
