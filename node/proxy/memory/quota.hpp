#pragma once

#include "node/proxy/link.hpp"
#include "node/proxy/memory/tally.hpp"

namespace infill::proxy {

/// Decides whether this process may have more of one GPU's memory. The tenant's limit is checked
/// against its tally. Memory beyond its guarantee is borrowed from the daemon's ledger, which keeps
/// the other tenants' guarantees. This class is not thread-safe.
class Quota {
 public:
  Quota(Link& link, const node::Hello& hello) noexcept;

  /// Returns whether the process may have `bytes` more, in which case they now count.
  [[nodiscard]] bool charge(Bytes bytes) noexcept;

  /// Counts a change that needs no consent: memory that was freed, or that the driver has taken.
  void adjust(Bytes change) noexcept;

  void count_refusal() noexcept { ++link_.slot().refusals; }

  /// Returns how much more `charge` would accept.
  [[nodiscard]] Bytes room() noexcept;

  /// Passes on to the tenant's other processes what NVML has shown of this one.
  void refresh() noexcept { enter(used_); }

  void leave_to_parent() noexcept { tally_.close(); }

 private:
  void enter(Bytes used) noexcept;
  [[nodiscard]] std::optional<Bytes> enter_within_limit(Bytes used) noexcept;
  [[nodiscard]] bool may_borrow(Bytes used) noexcept;
  [[nodiscard]] std::optional<bool> ask(Bytes used) noexcept;

  Link& link_;
  Bytes limit_;
  bool has_target_;
  Tally tally_;
  Bytes used_ = 0;
  Bytes entered_ = 0;  // This process's entry in the tally.
  bool is_daemon_late_ = false;
};

}  // namespace infill::proxy
