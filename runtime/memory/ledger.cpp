#include "runtime/memory/ledger.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/units.hpp"

namespace infill {

Bytes MemoryLedger::capacity() const {
  const std::scoped_lock lock(mutex_);
  return capacity_;
}

Bytes MemoryLedger::promised() const {
  const std::scoped_lock lock(mutex_);
  return committed_ - used_;
}

MemoryLedger::Account::Account(MemoryLedger& ledger, std::string owner, std::optional<Bytes> limit)
    : ledger_(ledger), owner_(std::move(owner)), usage_{.limit = limit} {}

MemoryLedger::Account::~Account() {
  const std::scoped_lock lock(ledger_.mutex_);
  set(0, 0);
}

bool MemoryLedger::Account::charge(Bytes bytes) {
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
  if (bytes > available()) {
    throw refusal("the other tenants leave it a further", available(),
                  "Free some, or guarantee it more memory");
  }
  set(usage_.used + bytes, usage_.guaranteed);
  return usage_.used > usage_.guaranteed;
}

void MemoryLedger::Account::refuse(Bytes bytes) noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  ++usage_.refused;
  set(usage_.used - bytes, usage_.guaranteed);
}

void MemoryLedger::Account::credit(Bytes bytes) noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  set(usage_.used - bytes, usage_.guaranteed);
}

void MemoryLedger::Account::observe(Bytes used) noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  set(used, usage_.guaranteed);
}

Bytes MemoryLedger::Account::available() const noexcept {
  return std::max<Bytes>(0, usage_.guaranteed - usage_.used) +
         std::max<Bytes>(0, ledger_.capacity_ - ledger_.committed_);
}

Bytes MemoryLedger::Account::room() const {
  const std::scoped_lock lock(ledger_.mutex_);
  if (!usage_.limit) return available();
  return std::clamp<Bytes>(*usage_.limit - usage_.used, 0, available());
}

void MemoryLedger::Account::guarantee(Bytes bytes, Bytes free) {
  const std::scoped_lock lock(ledger_.mutex_);
  if (has_given_up_) throw ClosedError(owner_ + ": it has left");
  if (bytes < 0 || bytes > usage_.limit.value_or(bytes)) {
    throw InputError(owner_ +
                     ": a guarantee must be from 0 to the tenant's memory_limit, which by default "
                     "is the memory that it joined with");
  }
  const Bytes held = std::max(usage_.used, usage_.guaranteed);
  if (bytes <= held) return set(usage_.used, bytes);

  ledger_.capacity_ = std::clamp(ledger_.used_ + free, ledger_.capacity_, ledger_.most_);
  const Bytes others = ledger_.committed_ - held;
  const Bytes others_guaranteed = ledger_.guaranteed_ - usage_.guaranteed;
  // This part of the free memory is promised to other tenants, which have yet to allocate it.
  const Bytes promised = others - (ledger_.used_ - usage_.used);
  const Bytes by_ledger = ledger_.capacity_ - others;
  const Bytes by_card = usage_.used + std::max<Bytes>(0, free - promised);
  if (bytes <= std::min(by_ledger, by_card)) return set(usage_.used, bytes);
  const std::string cause =
      by_ledger <= by_card
          ? fmt::format(
                "Of the {} that tenants may have, other tenants are guaranteed {} and have "
                "borrowed {}",
                format_memory(ledger_.capacity_), format_memory(others_guaranteed),
                format_memory(others - others_guaranteed))
          : fmt::format("The card has {} free now, of which other tenants are guaranteed {}",
                        format_memory(free), format_memory(promised));
  throw InputError(fmt::format("{}: memory: {} cannot be guaranteed. {}. Ask for at most {}",
                               owner_, format_memory(bytes), cause,
                               format_memory(std::max<Bytes>(0, std::min(by_ledger, by_card)))));
}

void MemoryLedger::Account::give_up_guarantee() noexcept {
  const std::scoped_lock lock(ledger_.mutex_);
  has_given_up_ = true;
  set(usage_.used, 0);
}

MemoryUsage MemoryLedger::Account::usage() const {
  const std::scoped_lock lock(ledger_.mutex_);
  return usage_;
}

void MemoryLedger::Account::set(Bytes used, Bytes guaranteed) noexcept {
  ledger_.committed_ += std::max(used, guaranteed) - std::max(usage_.used, usage_.guaranteed);
  ledger_.guaranteed_ += guaranteed - usage_.guaranteed;
  ledger_.used_ += used - usage_.used;
  usage_.used = used;
  usage_.guaranteed = guaranteed;
  usage_.peak = std::max(usage_.peak, used);
}

}  // namespace infill
