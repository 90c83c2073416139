#pragma once

#include <deque>
#include <map>

#include "node/daemon/cards.hpp"
#include "node/daemon/client.hpp"
#include "runtime/memory/ledger.hpp"

namespace infill::node {

/// A `Gpu` holds the tenants and clients of one GPU, and works out their orders.
class Gpu {
 public:
  /// `cards` must outlive it.
  Gpu(std::string id, Bytes memory, const Cards& cards);

  /// Guarantees the tenant its memory here. If that is not free, a tenant that runs already gets it
  /// as soon as it is.
  /// @throws InputError when a new tenant's memory is not free.
  void admit(const Tenant& tenant, bool is_new);

  void add(Client& client);
  void remove(const Client& client);
  /// Forgets a tenant that has no clients left.
  void remove(const Tenant& tenant);

  [[nodiscard]] bool is_empty() const noexcept { return stays_.empty(); }
  [[nodiscard]] bool has_launches_of(const Tenant& tenant) const;

  /// Notes that a client has asked for its slot to be read.
  void stir() noexcept;

  /// Returns when `review` should next be called.
  [[nodiscard]] Duration due_at() const noexcept { return due_at_; }

  /// Reads every slot, answers the questions about memory, and brings all orders up to date.
  void review(Duration now);

  /// Adds this GPU's tenants and warnings to `status`.
  void describe(Status& status, Duration now);

 private:
  // A `Stay` is one tenant's time on this GPU.
  struct Stay {
    Stay(MemoryLedger& ledger, const Tenant& its_tenant);

    const Tenant& tenant;
    MemoryLedger::Account account;
    std::string guarantee_problem;
    std::vector<Client*> clients;
    Counts departed;  // The counts of its clients that have left.
    Counts counts;    // The counts of all its clients, as of the last review.
    Duration reclaimed{};
    std::deque<std::pair<Duration, Duration>> history;  // Times, with `counts.worked` at each.
  };
  using Questions = std::vector<std::pair<Client*, Client::Question>>;

  Stay& stay_of(const Tenant& tenant);
  void guarantee(Stay& stay);
  Questions read_memory();
  void read_card(Duration now);
  void review_memory(Duration now);
  void review_counts(Duration now);
  void review_gate(Duration now);
  [[nodiscard]] TenantStatus status_of(const Stay& stay, Duration now) const;

  std::string id_;
  const Cards& cards_;
  MemoryLedger ledger_;
  MemoryLedger::Account outsiders_;      // What NVML shows to be taken, but not by any client.
  std::map<std::uint64_t, Stay> stays_;  // The key is the tenant's serial.
  std::vector<Client*> clients_;
  std::vector<const Client*> flags_;  // The clients with a target, each at its position.
  bool had_targets_ = false;          // Whether `flags_` held anyone at the last review.
  Duration due_at_{};
  Duration card_read_at_{};
  Duration card_due_at_{};
  Duration shares_reviewed_at_{};
};

/// Returns the name of the GPU with this `GpuId`.
[[nodiscard]] GpuName name_of_gpu(const std::string& id, const Cards& cards);

}  // namespace infill::node
