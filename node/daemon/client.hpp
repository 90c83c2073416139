#pragma once

#include <sys/mman.h>

#include <memory>
#include <span>

#include "node/daemon/status.hpp"
#include "node/protocol/messages.hpp"
#include "node/protocol/pages.hpp"
#include "node/protocol/system.hpp"
#include "packer/gate/shares.hpp"

namespace infill::node {

/// A `Tenant` is the tree of processes under one `infill run`.
struct Tenant {
  std::uint64_t serial = 0;
  uid_t user = 0;
  Terms terms{};
  std::string name{};      ///< The name in `terms`, made unique.
  pid_t root = 0;          ///< The process that `infill run` became, while that is known to live.
  int peers = 0;           ///< Its root and its clients. The tenant ends with the last of them.
  bool is_exempt = false;  ///< Whether it has launched on several GPUs, and so is never held.
};

/// Describes a tenant that has done nothing yet.
[[nodiscard]] TenantStatus status_without_gpu(const Tenant& tenant);

/// A `Client` is one process on one GPU, as the daemon sees it. The process may have written
/// anything in its slot, so every value is brought into range as it is read.
class Client {
 public:
  /// `socket` must outlive the client.
  /// @throws InputError if `slot_file` is not a slot, or Error if the system has no memory.
  Client(std::uint32_t id, pid_t pid, Tenant& tenant, int socket, Descriptor slot_file);

  [[nodiscard]] Orders& orders() const noexcept { return *orders_; }
  [[nodiscard]] bool has_target() const noexcept { return tenant.terms.has_target(); }

  /// Sends the orders, unless that has been done. The client then starts to launch.
  void welcome();

  /// Tells a batch client whose flags to heed. An entry is null where a client has left. What
  /// cannot be sent now, as to a stopped process, is sent at a later call.
  void show_flags(std::span<const Client* const> flags);

  [[nodiscard]] Counts counts() const noexcept;
  [[nodiscard]] gate::Totals totals() const noexcept;
  [[nodiscard]] Duration longest_launch() const noexcept;
  void append_bursts(std::vector<Duration>& lengths) const;

  /// A `Question` asks whether the client may have `bytes` more.
  struct Question {
    std::uint32_t number = 0;
    Bytes bytes = 0;
  };
  /// Reads the client's memory, and returns its question if one is open.
  std::optional<Question> read_memory() noexcept;
  /// Returns what the client has allocated or been granted, as of `read_memory`.
  [[nodiscard]] Bytes allocated() const noexcept { return allocated_; }
  void grant(Bytes bytes) noexcept { granted_ = allocated_ += bytes; }
  void answer(const Question& question, bool is_granted) const noexcept;

  const std::uint32_t id;
  const pid_t pid;
  Tenant& tenant;
  gate::Claim claim;
  std::int64_t seen_launches = 0;  ///< Its launches as of the last review.
  Bytes overhead = 0;              ///< What NVML shows beyond `allocated`.

 private:
  template <class Page>
  struct Unmap {
    void operator()(Page* page) const noexcept {
      ::munmap(const_cast<std::remove_const_t<Page>*>(page), sizeof(Page));
    }
  };

  int socket_;
  Descriptor slot_file_;
  Descriptor orders_file_;
  std::unique_ptr<const Slot, Unmap<const Slot>> slot_;
  std::unique_ptr<Orders, Unmap<Orders>> orders_;
  Bytes allocated_ = 0;
  Bytes granted_ = 0;  // What the latest answer let `Slot::used` become.
};

}  // namespace infill::node
