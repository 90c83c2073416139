#include "runtime/memory/ledger.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/units.hpp"

namespace infill {

MemoryLedger::Account::Account(MemoryLedger& ledger, std::string owner, Bytes guaranteed,
                               std::optional<Bytes> limit)
    : ledger_(ledger), owner_(std::move(owner)), usage_{.limit = limit} {
  const std::scoped_lock lock(ledger_.mutex_);
  if (guaranteed > ledger_.capacity_ - ledger_.committed_) {
    throw InputError(fmt::format(
        "{}: memory: {} cannot be guaranteed. Of the card's {}, other tenants are guaranteed {} "
        "and have borrowed {}. Ask for at most {}",
        owner_, format_memory(guaranteed), format_memory(ledger_.capacity_),
        format_memory(ledger_.guaranteed_), format_memory(ledger_.committed_ - ledger_.guaranteed_),
        format_memory(ledger_.capacity_ - ledger_.committed_)));
  }
  set(0, guaranteed);
}

MemoryLedger::Account::~Account() {
  const std::scoped_lock lock(ledger_.mutex_);
  set(0, 0);
}

void MemoryLedger::Account::charge(Bytes bytes) {
  const std::scoped_lock lock(ledger_.mutex_);
  const auto refusal = [&](const char* cause, Bytes amount, const char* remedy) {
    ++usage_.refused;
    return QuotaError(fmt::format("{}: {} more cannot be allocated: it uses {}, and {} {}. {}",
                                  owner_, format_memory(bytes), format_memory(usage_.used), cause,
                                  format_memory(amount), remedy));
  };
  if (usage_.limit && bytes > *usage_.limit - usage_.used) {
    throw refusal("its limit is", *usage_.limit, "Free some, or raise its memory_limit");
  }
  const Bytes available = std::max<Bytes>(0, usage_.guaranteed - usage_.used) +
                          (ledger_.capacity_ - ledger_.committed_);
  if (bytes > available) {
    throw refusal("the other tenants leave it a further", available,
                  "Free some, or guarantee it more memory");
  }
  set(usage_.used + bytes, usage_.guaranteed);
}

void MemoryLedger::Account::credit(Bytes bytes) noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  set(usage_.used - bytes, usage_.guaranteed);
}

void MemoryLedger::Account::give_up_guarantee() noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  set(usage_.used, 0);
}

MemoryUsage MemoryLedger::Account::usage() const {
  const std::scoped_lock lock(ledger_.mutex_);
  return usage_;
}

void MemoryLedger::Account::set(Bytes used, Bytes guaranteed) noexcept {
  ledger_.committed_ += std::max(used, guaranteed) - std::max(usage_.used, usage_.guaranteed);
  ledger_.guaranteed_ += guaranteed - usage_.guaranteed;
  usage_.used = used;
  usage_.guaranteed = guaranteed;
  usage_.peak = std::max(usage_.peak, used);
}

}  // namespace infill
