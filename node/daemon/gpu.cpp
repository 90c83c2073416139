#include "node/daemon/gpu.hpp"

#include <algorithm>

#include <fmt/format.h>

#include "base/units.hpp"
#include "runtime/config/tenant_rules.hpp"

namespace infill::node {
namespace {

using namespace std::chrono_literals;

// With nothing to decide, the slots are read this often.
constexpr Duration resting_interval = 1s;
// NVML is read this often, and sooner after a change, such as a new context.
constexpr Duration card_interval = 3s;
constexpr Duration card_delay = 100ms;
// An allowance lapses after this long, in case the daemon has been stopped.
constexpr Duration allowance_life = 3 * gate::review_interval;
// A tenant's share is that of the last 10 s.
constexpr Duration share_window = 10s;
// A batch client counts as at work until its `Claim::wanting` has faded to this.
constexpr double faded = 1e-4;

Bytes unused_guarantee(const MemoryLedger::Account& account) {
  const MemoryUsage usage = account.usage();
  return std::max<Bytes>(usage.guaranteed - usage.used, 0);
}

}  // namespace

Gpu::Stay::Stay(MemoryLedger& ledger, const Tenant& its_tenant)
    : tenant(its_tenant), account(ledger, tenant_label(tenant.name), tenant.terms.memory_limit()) {}

Gpu::Gpu(std::string id, Bytes memory, const Cards& cards)
    : id_(std::move(id)), cards_(cards), ledger_(memory, memory), outsiders_(ledger_, "", {}) {}

Gpu::Stay& Gpu::stay_of(const Tenant& tenant) {
  return stays_.try_emplace(tenant.serial, ledger_, tenant).first->second;
}

void Gpu::guarantee(Stay& stay) {
  Bytes free = ledger_.capacity() - outsiders_.usage().used;
  for (const auto& [serial, one] : stays_) free -= one.account.usage().used;
  try {
    stay.account.guarantee(stay.tenant.terms.guarantee, std::max<Bytes>(free, 0));
  } catch (const InputError& error) {
    if (outsiders_.usage().used == 0) throw;
    throw InputError(
        fmt::format("{}. What is borrowed includes {} that is taken outside `infill run`",
                    error.what(), format_memory(outsiders_.usage().used)));
  }
}

void Gpu::admit(const Tenant& tenant, bool is_new) {
  read_card(now());
  if (Stay& stay = stay_of(tenant); is_new) guarantee(stay);
  stir();
}

void Gpu::add(Client& client) {
  clients_.push_back(&client);
  stay_of(client.tenant).clients.push_back(&client);
  stir();
  if (!client.has_target()) return;
  if (const auto gap = std::ranges::find(flags_, nullptr); gap != flags_.end()) {
    *gap = &client;
  } else if (flags_.size() < most_flags) {
    flags_.push_back(&client);
  }
}

void Gpu::remove(const Client& client) {
  Stay& stay = stay_of(client.tenant);
  stay.departed += client.counts();
  std::erase(stay.clients, &client);
  std::erase(clients_, &client);
  std::ranges::replace(flags_, &client, nullptr);
  stir();
}

void Gpu::remove(const Tenant& tenant) {
  if (stays_.erase(tenant.serial) > 0) stir();
}

bool Gpu::has_launches_of(const Tenant& tenant) const {
  const auto stay = stays_.find(tenant.serial);
  return stay != stays_.end() && std::ranges::any_of(stay->second.clients, [](const Client* one) {
           return one->counts().launches > 0;
         });
}

void Gpu::stir() noexcept {
  due_at_ = {};
  card_due_at_ = std::min(card_due_at_, now() + card_delay);
}

void Gpu::review(Duration now) {
  due_at_ = now + resting_interval;
  review_memory(now);
  review_counts(now);
  review_gate(now);
  for (Client* client : clients_) client->welcome();
  due_at_ = std::min(due_at_, card_due_at_);
}

// Makes the ledger agree with the slots, and returns the open questions.
Gpu::Questions Gpu::read_memory() {
  Questions questions;
  for (auto& [serial, stay] : stays_) {
    Bytes used = 0;
    for (Client* client : stay.clients) {
      if (const auto question = client->read_memory()) questions.emplace_back(client, *question);
      used += client->allocated() + client->overhead;
    }
    stay.account.observe(used);
  }
  return questions;
}

// Finds what NVML shows beyond the allocations that the proxies have seen.
void Gpu::read_card(Duration now) {
  card_read_at_ = now;
  card_due_at_ = now + card_interval;
  std::vector<Bytes> before;
  for (Client* client : clients_) {
    client->read_memory();
    before.push_back(client->allocated());
  }
  const std::optional<Cards::Reading> reading = cards_.read(id_);
  Bytes taken = reading ? ledger_.capacity() - reading->free : 0;
  for (std::size_t i = 0; reading && i < clients_.size(); ++i) {
    Client& client = *clients_[i];
    client.read_memory();
    // Memory that came or went during the reading must not pass for overhead.
    const Bytes allocated = std::max(before[i], client.allocated());
    const auto shown = reading->processes.find(client.pid);
    const Bytes total = shown != reading->processes.end() ? shown->second.value_or(0) : 0;
    if (before[i] == client.allocated()) client.overhead = std::max<Bytes>(total - allocated, 0);
    taken -= total > 0 ? total : allocated;
  }
  outsiders_.observe(std::max<Bytes>(taken, 0));
  read_memory();
}

void Gpu::review_memory(Duration now) {
  Questions questions = read_memory();
  // Outsiders come and go unannounced, so no one is refused on the strength of an old reading.
  const bool may_refuse = std::ranges::any_of(questions, [&](const auto& open) {
    return open.second.bytes > stay_of(open.first->tenant).account.room();
  });
  if (now >= card_due_at_ || may_refuse ||
      (!questions.empty() && now > card_read_at_ + card_delay)) {
    read_card(now);
    questions = read_memory();
  }
  for (auto& [serial, stay] : stays_) {
    if (stay.account.usage().guaranteed == stay.tenant.terms.guarantee) continue;
    try {
      guarantee(stay);
      stay.guarantee_problem.clear();
    } catch (const InputError& error) {
      stay.guarantee_problem = error.what();
    }
  }
  std::vector<bool> answers;
  for (const auto& [client, question] : questions) {
    MemoryLedger::Account& account = stay_of(client->tenant).account;
    answers.push_back(question.bytes <= account.room());
    if (!answers.back() || question.bytes == 0) continue;
    account.charge(question.bytes);
    client->grant(question.bytes);
  }
  for (const auto& [serial, stay] : stays_) {
    for (const Client* client : stay.clients) {
      Orders& orders = client->orders();
      orders.ceiling = client->allocated() + stay.account.room();
      orders.overhead = client->overhead;
      orders.guaranteed = stay.account.usage().guaranteed;
      orders.guards_others = ledger_.promised() > unused_guarantee(stay.account);
    }
  }
  for (std::size_t i = 0; i < questions.size(); ++i)
    questions[i].first->answer(questions[i].second, answers[i]);
}

void Gpu::review_counts(Duration now) {
  const bool has_targets =
      std::ranges::any_of(flags_, [](const Client* one) { return one != nullptr; });
  for (auto& [serial, stay] : stays_) {
    const Duration before = std::exchange(stay.counts, stay.departed).worked;
    for (const Client* client : stay.clients) stay.counts += client->counts();
    // What a client did under an earlier daemon is not known to have been beside a target.
    if (had_targets_ && !stay.history.empty() && !stay.tenant.terms.has_target())
      stay.reclaimed += std::max(stay.counts.worked - before, Duration{});
    if (stay.history.empty() ? stay.counts.launches > 0
                             : now >= stay.history.back().first + resting_interval)
      stay.history.emplace_back(now, stay.counts.worked);
    while (stay.history.size() > 1 && stay.history.front().first < now - share_window)
      stay.history.pop_front();
  }
  had_targets_ = has_targets;
}

void Gpu::review_gate(Duration now) {
  std::vector<gate::Claim*> claims;
  std::size_t at_work = 0;
  for (Client* client : clients_) {
    client->orders().is_exempt = client->tenant.is_exempt;
    client->show_flags(flags_);
    if (client->has_target()) continue;
    gate::Claim& claim = *claims.emplace_back(&client->claim);
    claim.totals = client->totals();
    // A client that has only just begun to launch may not show it in its totals yet.
    const std::int64_t launches = client->counts().launches;
    const bool is_new = std::exchange(client->seen_launches, launches) != launches;
    if (is_new || claim.wanting > faded || claim.totals.wanting != claim.reviewed.wanting)
      ++at_work;
  }
  if (now >= shares_reviewed_at_ + gate::review_interval)
    gate::review_shares(claims, now - std::exchange(shares_reviewed_at_, now));
  if (at_work > 1) due_at_ = shares_reviewed_at_ + gate::review_interval;
  for (const Client* client : clients_) {
    Orders& orders = client->orders();
    orders.has_batch_rivals = claims.size() > stays_.at(client->tenant.serial).clients.size();
    orders.part = client->claim.allowance.part;
    orders.pace = client->claim.allowance.pace.value_or(0);
    orders.allowance_until = shares_reviewed_at_ + allowance_life;
  }
}

TenantStatus Gpu::status_of(const Stay& stay, Duration now) const {
  TenantStatus status = status_without_gpu(stay.tenant);
  status.gpu = name_of_gpu(id_, cards_);
  status.counts = stay.counts;
  status.reclaimed = stay.reclaimed;
  status.memory = stay.account.usage();
  if (!stay.history.empty()) {
    const auto& [since, worked] = stay.history.front();
    status.share.reset();
    if (now - since > gate::review_interval)
      status.share = std::max(0.0, Micros(stay.counts.worked - worked) / (now - since));
  }
  if (!stay.clients.empty()) status.pids.clear();
  std::vector<Duration> bursts;
  for (const Client* client : stay.clients) {
    status.pids.push_back(client->pid);
    client->append_bursts(bursts);
    if (client->longest_launch() > status.longest_launch.value_or(Duration{}))
      status.longest_launch = client->longest_launch();
  }
  if (!bursts.empty()) {
    const auto p99 = bursts.end() - 1 - (std::ssize(bursts) / 100);
    std::ranges::nth_element(bursts, p99);
    status.p99 = *p99;
  }
  return status;
}

void Gpu::describe(Status& status, Duration now) {
  card_due_at_ = now;
  review(now);
  std::optional<Duration> tightest;
  for (const auto& [serial, stay] : stays_) {
    const Terms& terms = stay.tenant.terms;
    if (terms.has_target()) tightest = std::min(tightest.value_or(terms.target), terms.target);
  }
  for (const auto& [serial, stay] : stays_) {
    const TenantStatus& tenant = status.tenants.emplace_back(status_of(stay, now));
    const auto warn = [&](const std::string& text) {
      status.warnings.push_back(tenant_label(tenant.name) + text);
    };
    if (!stay.guarantee_problem.empty()) status.warnings.push_back(stay.guarantee_problem);
    if (tenant.is_exempt && !tenant.target) warn(" uses several GPUs, so it is never held");
    if (tightest && tenant.longest_launch && *tenant.longest_launch > *tightest / 2) {
      warn(
          fmt::format(" has a kernel or graph of {}, which cannot be cut. A burst with a target "
                      "of {} may have to share the GPU with all of it",
                      format_time(*tenant.longest_launch), format_time(*tightest)));
    }
    const auto has_no_flag = [&](const Client* one) {
      return std::ranges::count(flags_, one) == 0;
    };
    if (tenant.target && std::ranges::any_of(stay.clients, has_no_flag))
      warn(fmt::format(" is not protected: only {} processes on one GPU can be", most_flags));
  }
}

GpuName name_of_gpu(const std::string& id, const Cards& cards) {
  if (const auto card = cards.all().find(id); card != cards.all().end())
    return {"GPU-" + id, card->second.index};
  // A GPU that NVML does not list among the whole cards is a MIG instance.
  return {(cards.all().empty() ? "GPU-" : "MIG-") + id};
}

}  // namespace infill::node
