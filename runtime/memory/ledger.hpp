#pragma once

#include <mutex>
#include <string>

#include <infill/memory.hpp>

namespace infill {

/// Decides how much of one card's memory each account may have. The ledger counts the bytes
/// requested, so an account's charges do not depend on the order of allocations. This class is
/// thread-safe.
///
/// The sum of max(used, guaranteed) over all accounts stays within the capacity. Guaranteed memory
/// is never lent, and the rest goes to whoever asks first.
class MemoryLedger {
 public:
  class Account {
   public:
    /// @throws InputError when the guarantee cannot be kept.
    Account(MemoryLedger& ledger, std::string owner, Bytes guaranteed, std::optional<Bytes> limit);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    /// @throws QuotaError, in which case nothing has changed.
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
