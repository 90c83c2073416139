#include "node/proxy/memory/quota.hpp"

#include <limits>

namespace infill::proxy {

using namespace std::chrono_literals;

Quota::Quota(Link& link, const node::Hello& hello) noexcept
    : link_(link),
      limit_(hello.terms.memory_limit().value_or(std::numeric_limits<Bytes>::max())),
      has_target_(hello.terms.has_target()),
      tally_(hello.gpu.data()) {
  tally_.set_own(0);
}

bool Quota::charge(Bytes bytes) noexcept {
  const Bytes used = used_ + bytes;
  const std::optional<Bytes> of_tenant = enter_within_limit(used);
  const bool is_granted =
      of_tenant && (*of_tenant <= link_.orders().guaranteed || may_borrow(used));
  adjust(is_granted ? bytes : 0);
  return is_granted;
}

void Quota::adjust(Bytes change) noexcept {
  enter(used_ += change);
  link_.slot().used = used_;
  if (link_.slot().asked.exchange(0) != 0 || change != 0) link_.nudge();
}

Bytes Quota::room() noexcept {
  // This asks for nothing more, only so that the daemon brings the ceiling up to date.
  if (!has_target_ && link_.orders().has_daemon) std::ignore = ask(used_);
  adjust(0);
  Bytes room = limit_ - entered_ - tally_.others();
  if (link_.orders().has_daemon) room = std::min(room, link_.orders().ceiling - used_);
  return std::max<Bytes>(room, 0);
}

void Quota::enter(Bytes used) noexcept {
  const Bytes entry = used + link_.orders().overhead;
  if (std::exchange(entered_, entry) != entry) tally_.set_own(entry);
}

// Returns what the tenant has with this process at `used`, unless that is over its limit. The entry
// is written before the others are read, so two processes can never both take the last of the
// memory. Each may see the other's claim, though, so both step back and try again at different
// times.
std::optional<Bytes> Quota::enter_within_limit(Bytes used) noexcept {
  for (int attempts = 4; true; --attempts) {
    enter(used);
    const Bytes of_tenant = entered_ + tally_.others();
    if (of_tenant <= limit_) return of_tenant;
    if (entered_ > limit_ || attempts == 1) return std::nullopt;
    enter(used_);
    node::await_input(-1, -1, (node::now().count() / 10 * ::getpid()) % 500 * 1us);
  }
}

bool Quota::may_borrow(Bytes used) noexcept {
  const node::Orders& orders = link_.orders();
  if (!orders.has_daemon) return true;
  // With no guarantee to protect, the worst that a stale ceiling does is to let the driver refuse.
  if (has_target_ && !orders.guards_others && used <= orders.ceiling) return true;
  if (const std::optional<bool> answer = ask(used)) return *answer;
  return !orders.has_daemon || used <= orders.ceiling;
}

// Returns the ledger's answer, or nullopt if none comes in time. A daemon that has been late once
// is not waited for again until it has caught up.
std::optional<bool> Quota::ask(Bytes used) noexcept {
  const node::Orders& orders = link_.orders();
  node::Slot& slot = link_.slot();
  if (is_daemon_late_ && orders.answered != slot.question) return std::nullopt;
  slot.asked = used;
  const std::uint32_t question = ++slot.question;
  link_.nudge();
  const Duration limit = node::now() + link_.patience();
  for (std::uint32_t answered = 0; (answered = orders.answered) != question;) {
    const Duration left = limit - node::now();
    is_daemon_late_ = left <= Duration{};
    if (is_daemon_late_ || !orders.has_daemon) return std::nullopt;
    node::sleep_on(orders.answered, answered, std::min<Duration>(left, 5ms));
  }
  is_daemon_late_ = false;
  return orders.is_granted.load();
}

}  // namespace infill::proxy
