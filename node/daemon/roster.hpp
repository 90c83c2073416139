#pragma once

#include <list>

#include "node/daemon/gpu.hpp"
#include "node/daemon/listener.hpp"

namespace infill::node {

/// The `Roster` holds the node's tenants, their clients and their GPUs.
class Roster {
 public:
  /// A `Member` is the part that one connection plays in a tenant.
  struct Member {
    Hello::Kind kind = Hello::Kind::status;
    pid_t pid = 0;
    Tenant* tenant = nullptr;
    Gpu* gpu = nullptr;  ///< Only a client has this and the next.
    std::unique_ptr<Client> client{};
  };

  /// Takes in a hello of any kind but `status`. `socket` must stay open while the member is a
  /// client.
  /// @throws InputError when the hello is malformed, or its guarantee cannot be kept.
  [[nodiscard]] Member& enter(const Hello& hello, const Credentials& who, int socket,
                              Descriptor slot_file);
  void leave(Member& member);

  [[nodiscard]] bool is_empty() const noexcept { return members_.empty(); }

  /// Reviews each GPU that is due, and returns when the next one will be.
  Duration review(Duration now);

  [[nodiscard]] Status status();

 private:
  Tenant& tenant_of(const Hello& hello, uid_t user);
  Gpu& gpu_of(const Hello& hello);
  void find_exempt_tenants();
  void add_outsiders(Status& status) const;

  Cards cards_;
  std::list<Tenant> tenants_;
  std::map<std::string, Gpu> gpus_;
  std::list<Member> members_;
  std::uint32_t serials_ = 0;
  std::optional<bool> is_test_driver_;
};

}  // namespace infill::node
