#pragma once

#include <mutex>
#include <string>

#include <infill/memory.hpp>

namespace infill {

/// Who may have how much of one card's memory. It counts the bytes asked for, and so gives the same
/// answers whatever the order of the calls. Any thread may use it.
///
/// It keeps the sum of max(used, guaranteed) over the accounts within the capacity: what is
/// guaranteed is never lent, and the rest goes to whoever asks first.
class MemoryLedger {
 public:
  class Account {
   public:
    /// @throws InputError when the guarantee cannot be kept.
    Account(MemoryLedger& ledger, std::string owner, Bytes guaranteed, std::optional<Bytes> limit);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    /// @throws QuotaError, and then changes nothing.
    void charge(Bytes bytes);
    void credit(Bytes bytes) noexcept;

    /// Gives up the guarantee. What is still in use counts as borrowed.
    void give_up_guarantee() noexcept;

    [[nodiscard]] MemoryUsage usage() const;

   private:
    void set(Bytes used, Bytes guaranteed) noexcept;

    MemoryLedger& ledger_;
    std::string owner_;
    MemoryUsage usage_;
  };

  explicit MemoryLedger(Bytes capacity) : capacity_(capacity) {}

  [[nodiscard]] Bytes capacity() const noexcept { return capacity_; }

 private:
  Bytes capacity_;
  mutable std::mutex mutex_;
  Bytes guaranteed_ = 0;
  Bytes committed_ = 0;
};

}  // namespace infill
