#include "bench/platform/gated_processes.hpp"

#include <fmt/format.h>

#include "base/units.hpp"
#include "bench/platform/gated_process.hpp"
#include "bench/platform/sliced_card.hpp"

namespace infill {
namespace {

// Plays the daemon's part, and lets the processes' threads and the card take their steps in order.
class GatedProcesses final : public Executor {
 public:
  GatedProcesses(const Scenario& scenario, std::span<const Participant> participants,
                 std::span<const Replay* const> replays, const Conditions& conditions)
      : conditions_(conditions), card_(conditions.costs) {
    processes_.reserve(participants.size());
    for (const Participant& who : participants) {
      GatedProcess& process = processes_.emplace_back(who, scenario.tenants[who.tenant].weight,
                                                      *replays[processes_.size()], conditions_);
      process.claim.tenant = processes_.size();  // Each replica is a tenant to the daemon.
      if (!process.has_target()) claims_.push_back(&process.claim);
    }
    read_flags();
  }

  void seed(std::uint64_t seed) override {
    for (GatedProcess& process : processes_) process.seed(seed);
  }

  [[nodiscard]] Duration now() const override { return card_.now(); }
  [[nodiscard]] Duration held(std::size_t participant) const override {
    return processes_[participant].held();
  }

  void submit(std::size_t participant, std::size_t request) override {
    if (claims_.size() > 1 && sample_at_ == Duration::max()) sample();
    processes_[participant].submit(request, now());
    if (claims_.size() > 1) sample_at_ = std::min(sample_at_, now() + gate::WorkMeter::interval);
  }

  void advance(Duration limit, std::vector<End>& ended) override {
    while (now() < limit) {
      if (now() >= sample_at_) sample();
      GatedProcess& next = *std::ranges::min_element(processes_, {}, &GatedProcess::acts_at);
      if (next.acts_at() <= now()) {
        if (next.act(now(), around_)) read_flags();
      } else if (const std::optional<End> end =
                     card_.step(processes_, std::min({limit, next.acts_at(), sample_at_}))) {
        return ended.push_back(*end);
      }
    }
  }

 private:
  void read_flags() {
    around_ = {};
    if (claims_.size() > 1) around_.leave_room(gate::room_among_batch);
    for (const GatedProcess& process : processes_) process.show_flag(around_);
    if (around_.is_target_busy) return;
    for (GatedProcess& process : processes_) process.wake(now() + wake_delay);
  }

  // Samples the batch processes, and reviews their shares if that is due.
  void sample() {
    bool has_work = false;
    for (GatedProcess& process : processes_)
      has_work |= !process.has_target() && process.sample(now());
    sample_at_ = has_work ? now() + gate::WorkMeter::interval : Duration::max();
    if (now() >= reviewed_at_ + gate::review_interval)
      gate::review_shares(claims_, now() - std::exchange(reviewed_at_, now()));
  }

  Conditions conditions_;
  SlicedCard card_;
  std::vector<GatedProcess> processes_;
  std::vector<gate::Claim*> claims_;
  gate::Surroundings around_;
  Duration sample_at_ = Duration::max();
  Duration reviewed_at_{};
};

}  // namespace

std::unique_ptr<Executor> model_gate(const Scenario& scenario,
                                     std::span<const Participant> participants,
                                     std::span<const Replay* const> replays,
                                     const Conditions& conditions) {
  return std::make_unique<GatedProcesses>(scenario, participants, replays, conditions);
}

std::string describe_gate() {
  return fmt::format(
      "under `infill run`, a sleeping thread wakes {} late, and a held program never makes up for "
      "the time (unconfirmed)",
      format_time(wake_delay));
}

}  // namespace infill
