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
    Account(MemoryLedger& ledger, std::string owner, std::optional<Bytes> limit);
    Account(const Account&) = delete;
    Account& operator=(const Account&) = delete;
    ~Account();

    /// Returns whether any of the charge is beyond the guarantee, and so is borrowed.
    /// @throws QuotaError, in which case nothing has changed.
    bool charge(Bytes bytes);
    void credit(Bytes bytes) noexcept;

    /// Sets what the account uses, for memory that is found to be taken and cannot be refused.
    void observe(Bytes used) noexcept;

    /// Returns how much more `charge` would accept.
    [[nodiscard]] Bytes room() const;

    /// Changes the guarantee. `free` is the memory that the card could give at this moment.
    /// @throws InputError when the guarantee cannot be kept, or ClosedError once it is given up.
    void guarantee(Bytes bytes, Bytes free);

    /// Takes back a charge that the card could not meet, and counts it as refused.
    void refuse(Bytes bytes) noexcept;

    /// Gives up the guarantee for good. What is still in use counts as borrowed.
    void give_up_guarantee() noexcept;

    [[nodiscard]] MemoryUsage usage() const;

   private:
    [[nodiscard]] Bytes available() const noexcept;
    void set(Bytes used, Bytes guaranteed) noexcept;

    MemoryLedger& ledger_;
    std::string owner_;
    MemoryUsage usage_;
    bool has_given_up_ = false;
  };

  /// Starts with `capacity` bytes to hand out. If a guarantee later finds that the card could give
  /// more, the capacity grows to that amount, but never beyond `most`.
  MemoryLedger(Bytes capacity, Bytes most) : capacity_(capacity), most_(most) {}

  [[nodiscard]] Bytes capacity() const;
  /// Returns the memory that is guaranteed to accounts which have yet to use it.
  [[nodiscard]] Bytes promised() const;

 private:
  mutable std::mutex mutex_;
  Bytes capacity_;
  Bytes most_;
  Bytes used_ = 0;
  Bytes guaranteed_ = 0;
  Bytes committed_ = 0;  // The sum of max(used, guaranteed) over all accounts.
};

}  // namespace infill
