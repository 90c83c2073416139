#include "node/daemon/client.hpp"

#include <algorithm>

#include "base/errors.hpp"

namespace infill::node {
namespace {

// No true count, size or time in nanoseconds is this large, and sums of such cannot overflow.
constexpr std::int64_t largest_time = std::int64_t{1} << 56U;
constexpr std::int64_t largest_count = std::int64_t{1} << 46U;

std::int64_t bounded(std::int64_t count) {
  return std::clamp<std::int64_t>(count, 0, largest_count);
}
Duration bounded(Duration time) { return std::clamp(time, Duration{}, Duration(largest_time)); }

}  // namespace

TenantStatus status_without_gpu(const Tenant& tenant) {
  const Terms& terms = tenant.terms;
  TenantStatus status{.name = tenant.name,
                      .group = terms.group.data(),
                      .user = tenant.user,
                      .weight = terms.weight(),
                      .share = 0,
                      .is_exempt = tenant.is_exempt};
  if (terms.has_target()) status.target = terms.target;
  status.memory.limit = terms.memory_limit();
  if (tenant.root != 0) status.pids = {tenant.root};
  return status;
}

Client::Client(std::uint32_t new_id, pid_t its_pid, Tenant& its_tenant, int socket,
               Descriptor slot_file)
    : id(new_id),
      pid(its_pid),
      tenant(its_tenant),
      claim{.tenant = tenant.serial,
            .weight = tenant.terms.weight(),
            .group = tenant.terms.group.data(),
            .user = tenant.user},
      socket_(socket),
      slot_(static_cast<const Slot*>(map_page(slot_file.get(), sizeof(Slot)))) {
  if (!slot_) throw InputError("it sent no sealed slot");
  OwnPage page = make_page(sizeof(Orders));
  orders_.reset(static_cast<Orders*>(page.address));
  if (!orders_) throw Error("the daemon cannot make shared memory: " + system_message(errno));
  orders_file_ = std::move(page.file);
  if (has_target()) slot_file_ = std::move(slot_file);
  claim.reviewed = totals();
}

void Client::welcome() {
  if (!orders_file_.is_open()) return;
  orders_->has_daemon = true;
  const Notice notice{Notice::Kind::joined};
  if (send_packet(socket_, &notice, sizeof notice, orders_file_.get())) orders_file_ = Descriptor();
}

void Client::show_flags(std::span<const Client* const> flags) {
  if (has_target()) return;
  bool is_full = false;
  for (std::uint32_t position = 0; position < flags.size(); ++position) {
    const Client* const owner = flags[position];
    std::atomic<std::uint32_t>& shown = orders_->flag_ids[position];
    if (shown == (owner != nullptr ? owner->id : 0)) continue;
    shown = 0;
    if (owner == nullptr || is_full) continue;
    const Notice notice{Notice::Kind::flag, position, owner->id};
    // The text is left out, so that many notices fit in the socket.
    is_full = !send_packet(socket_, &notice, offsetof(Notice, text), owner->slot_file_.get());
    if (!is_full) shown = owner->id;
  }
  orders_->flag_count = static_cast<std::uint32_t>(flags.size());
}

Counts Client::counts() const noexcept {
  return {.launches = bounded(slot_->launches),
          .worked = bounded(slot_->worked.load()),
          .held = bounded(slot_->held.load()),
          .bursts = bounded(static_cast<std::int64_t>(slot_->bursts)),
          .late_bursts = bounded(slot_->late_bursts),
          .refusals = bounded(slot_->refusals)};
}

gate::Totals Client::totals() const noexcept {
  return {bounded(slot_->worked.load()), bounded(slot_->wanting.load()),
          bounded(slot_->yielded.load())};
}

Duration Client::longest_launch() const noexcept { return bounded(slot_->longest_launch.load()); }

void Client::append_bursts(std::vector<Duration>& lengths) const {
  const std::size_t count = std::min<std::uint64_t>(slot_->bursts, slot_->burst_us.size());
  for (std::size_t i = 0; i < count; ++i) {
    if (const Micros length(slot_->burst_us[i]);
        length >= Micros{} && length < Duration(largest_time))
      lengths.push_back(std::chrono::round<Duration>(length));
  }
}

std::optional<Client::Question> Client::read_memory() noexcept {
  // The client raises `used` before it clears `asked`. So memory that has been granted always shows
  // in one of the two, if they are read in this order.
  const std::uint32_t question = slot_->question;
  const Bytes asked = bounded(slot_->asked);
  allocated_ = bounded(slot_->used);
  const bool is_open = question != orders_->answered;
  if (is_open || asked != granted_) granted_ = 0;
  allocated_ = std::max(allocated_, granted_);
  if (!is_open) return std::nullopt;
  return Question{question, std::max<Bytes>(asked - allocated_, 0)};
}

void Client::answer(const Question& question, bool is_granted) const noexcept {
  orders_->is_granted = is_granted;
  orders_->answered = question.number;
  wake_sleepers(orders_->answered);
}

}  // namespace infill::node
