#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// The latest requests, in memory that is set aside at the start.
class RequestLog {
 public:
  struct Entry {
    std::shared_ptr<const std::string> tenant;
    const char* outcome = nullptr;
    Duration submitted{};
    std::optional<Duration> started{};
    Duration finished{};
  };

  explicit RequestLog(std::size_t length) : entries_(length) {}

  void add(Entry entry) noexcept {
    if (!entries_.empty()) entries_[added_++ % entries_.size()] = std::move(entry);
  }

  /// A group for each tenant, with a track of its waits and one of its runs.
  /// @throws InputError
  void write_timeline(const std::filesystem::path& path) const;

 private:
  std::vector<Entry> entries_;
  std::size_t added_ = 0;
};

}  // namespace infill
