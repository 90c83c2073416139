#pragma once

#include <filesystem>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <vector>

#include <infill/units.hpp>

namespace infill {

/// A ring buffer of the latest requests, from which the timeline is written. All its memory is
/// allocated at the start.
class RequestLog {
 public:
  struct Entry {
    std::shared_ptr<const std::string> tenant;
    /// The label on the timeline: "request", "cancelled", "expired" or "failed".
    const char* outcome = nullptr;
    Duration submitted{};
    std::optional<Duration> started{};
    Duration finished{};
  };

  explicit RequestLog(std::size_t length) : entries_(length) {}

  void add(Entry entry) noexcept {
    if (!entries_.empty()) entries_[added_++ % entries_.size()] = std::move(entry);
  }

  /// Returns the number of entries that have ever been added. Entries are numbered from 0.
  [[nodiscard]] std::size_t added() const noexcept { return added_; }

  /// Copies the entries from number `next` up to `end` into `buffer`, as far as they fit, and moves
  /// `next` past them. Skips entries that have been overwritten. Returns the part that it filled.
  [[nodiscard]] std::span<Entry> read(std::size_t& next, std::size_t end,
                                      std::span<Entry> buffer) const noexcept;

  /// Writes a timeline with two tracks for each tenant: one for its waits and one for its runs.
  /// @throws InputError when the file cannot be written, or may not be replaced.
  void write_timeline(const std::filesystem::path& path) const;

 private:
  std::vector<Entry> entries_;
  std::size_t added_ = 0;
};

}  // namespace infill
