#include "node/daemon/roster.hpp"

#include <fstream>
#include <set>

#include <fmt/format.h>

#include "base/text.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill::node {
namespace {

constexpr Bytes largest_memory = Bytes{1} << 50U;

// Checks a hello as strictly as `infill run` checks its options, since anything may have sent it.
void check_hello(const Hello& hello) {
  const Terms& terms = hello.terms;
  const auto is_size = [](Bytes bytes) { return bytes >= 0 && bytes <= largest_memory; };
  if (terms.name.back() != '\0' || terms.group.back() != '\0' || hello.gpu.back() != '\0' ||
      terms.name[0] == '\0' || terms.target < Duration{} || !is_size(terms.guarantee) ||
      !is_size(terms.limit) || !is_size(hello.gpu_memory))
    throw InputError("its hello is malformed");
  const std::string_view gpu = hello.gpu.data();
  const bool needs_gpu = hello.kind == Hello::Kind::join || !gpu.empty();
  if (needs_gpu && (gpu.size() != hello.gpu.size() - 1 || hello.gpu_memory == 0 ||
                    gpu.find_first_not_of("0123456789abcdef-") != std::string_view::npos))
    throw InputError("its hello names no GPU");
  TenantOptions options{.name = terms.name.data(),
                        .weight = terms.weight(),
                        .memory = terms.guarantee,
                        .memory_limit = terms.limit};
  if (terms.group[0] != '\0') options.group = {terms.group.data()};
  validate(options);
}

std::optional<std::string> command_of(pid_t pid) {
  std::ifstream file(fmt::format("/proc/{}/comm", pid));
  std::string command;
  return std::getline(file, command) ? std::optional(valid_utf8(command)) : std::nullopt;
}

}  // namespace

Roster::Member& Roster::enter(const Hello& hello, const Credentials& who, int socket,
                              Descriptor slot_file) {
  check_hello(hello);
  Tenant& tenant = tenant_of(hello, who.user);
  Member& member = members_.emplace_back(Member{hello.kind, who.pid, &tenant});
  ++tenant.peers;
  try {
    if (hello.kind == Hello::Kind::admit) {
      if (hello.is_repeated == 0) tenant.root = who.pid;
      if (hello.gpu[0] != '\0') gpu_of(hello).admit(tenant, hello.is_repeated == 0);
    } else if (hello.kind == Hello::Kind::join) {
      member.client =
          std::make_unique<Client>(++serials_, who.pid, tenant, socket, std::move(slot_file));
      member.gpu = &gpu_of(hello);
      member.gpu->add(*member.client);
      is_test_driver_ = is_test_driver_.value_or(false) || hello.is_test_driver != 0;
    }
  } catch (...) {
    leave(member);
    throw;
  }
  return member;
}

void Roster::leave(Member& member) {
  Tenant& tenant = *member.tenant;
  if (member.gpu != nullptr) member.gpu->remove(*member.client);
  if (member.kind == Hello::Kind::admit) tenant.root = 0;
  members_.remove_if([&](const Member& one) { return &one == &member; });
  if (--tenant.peers > 0) return;
  for (auto& [id, gpu] : gpus_) gpu.remove(tenant);
  std::erase_if(gpus_, [](const auto& entry) { return entry.second.is_empty(); });
  tenants_.remove_if([&](const Tenant& one) { return &one == &tenant; });
}

// The user is part of a tenant's identity, so no one can join another user's.
Tenant& Roster::tenant_of(const Hello& hello, uid_t user) {
  const auto known = std::ranges::find_if(tenants_, [&](const Tenant& tenant) {
    return tenant.terms.id == hello.terms.id && tenant.user == user;
  });
  if (known != tenants_.end()) return *known;
  std::set<std::string_view> taken;
  for (const Tenant& tenant : tenants_) taken.insert(tenant.name);
  std::string name = hello.terms.name.data();
  for (int number = 2; taken.contains(name); ++number)
    name = fmt::format("{}-{}", hello.terms.name.data(), number);
  return tenants_.emplace_back(Tenant{++serials_, user, hello.terms, name});
}

Gpu& Roster::gpu_of(const Hello& hello) {
  const std::string id = hello.gpu.data();
  return gpus_.try_emplace(id, id, hello.gpu_memory, cards_).first->second;
}

// The processes of such a tenant wait for each other, so holding one would stall the rest.
void Roster::find_exempt_tenants() {
  for (Tenant& tenant : tenants_) {
    const bool is_exempt = std::ranges::count_if(gpus_, [&](const auto& entry) {
                             return entry.second.has_launches_of(tenant);
                           }) > 1;
    if (std::exchange(tenant.is_exempt, is_exempt) == is_exempt) continue;
    for (auto& [id, gpu] : gpus_) gpu.stir();
  }
}

Duration Roster::review(Duration now) {
  const auto is_due = [&](const auto& entry) { return entry.second.due_at() <= now; };
  if (std::ranges::any_of(gpus_, is_due)) find_exempt_tenants();
  Duration next = Duration::max();
  for (auto& entry : gpus_) {
    if (is_due(entry)) entry.second.review(now);
    next = std::min(next, entry.second.due_at());
  }
  return next;
}

Status Roster::status() {
  Status status{::getpid(), is_test_driver_};
  find_exempt_tenants();
  for (auto& [id, gpu] : gpus_) gpu.describe(status, now());
  std::set<std::string> listed;
  for (const TenantStatus& tenant : status.tenants) listed.insert(tenant.name);
  for (const Tenant& tenant : tenants_) {
    if (!listed.contains(tenant.name)) status.tenants.push_back(status_without_gpu(tenant));
  }
  add_outsiders(status);
  return status;
}

void Roster::add_outsiders(Status& status) const {
  std::set<pid_t> managed;
  std::map<pid_t, std::string> bypassing;
  for (const Member& member : members_) {
    if (member.kind == Hello::Kind::join) managed.insert(member.pid);
    if (member.kind == Hello::Kind::bypass) bypassing[member.pid] = member.tenant->name;
  }
  bool knows_all = !cards_.all().empty();
  for (const auto& [id, card] : cards_.all()) {
    const std::optional<Cards::Reading> reading = cards_.read(id);
    knows_all &= reading.has_value();
    for (const auto& [pid, memory] : reading.value_or(Cards::Reading()).processes) {
      if (!managed.contains(pid) || bypassing.contains(pid))
        status.unmanaged.push_back({pid, command_of(pid), name_of_gpu(id, cards_), memory});
    }
  }
  for (const auto& [pid, tenant] : bypassing) {
    if (std::ranges::count(status.unmanaged, pid, &Outsider::pid) == 0)
      status.unmanaged.push_back({pid, command_of(pid)});
    for (Outsider& process : status.unmanaged) {
      if (process.pid == pid) process.tenant = tenant;
    }
    status.warnings.push_back(
        fmt::format("{}: process {} bypasses the proxy, so it is neither gated nor limited",
                    tenant_label(tenant), pid));
  }
  if (!knows_all) {
    status.warnings.emplace_back(
        "NVML does not answer the daemon, so unmanaged processes may be missing from this list, "
        "and contexts from the tenants' memory");
  }
}

}  // namespace infill::node
