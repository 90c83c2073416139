#include "fleet/usage/states.hpp"

#include <map>

#include "fleet/samples/mig.hpp"
#include "fleet/usage/evidence.hpp"

namespace infill::fleet {
namespace {

// At `time`, a series of this holder and metric goes from one level to another.
struct Event {
  Time time;
  std::uint32_t holder;
  Metric metric;
  Level from;
  Level to;
};

Doing doing_of(bool has_process, bool is_assigned, Level activity) {
  if (!has_process) return is_assigned ? Doing::unused : Doing::free;
  if (activity == Level::unknown) return Doing::unjudged;
  return activity == Level::high ? Doing::active : Doing::quiet;
}

// Walks through the changes of a GPU's series in order of time, and divides the GPU among its
// holders between each change and the next.
class Sweep {
 public:
  Sweep(const SampleStore& store, const SampleStore::Gpu& gpu)
      : gpu_(gpu), card_slices_(gpu.parts.size() > 1 ? slices_of_card(gpu.device.model) : 1) {
    // Each part gets a holder without an owner, for the time when it is free or its owner is
    // unknown. These come first, so that each has the same index as its part.
    for (std::uint32_t part = 0; part < gpu.parts.size(); ++part) {
      holder_for({part, nullptr});
      const std::string& profile = gpu.parts[part].profile;
      parts_.push_back({.slices = slices_of_profile(profile),
                        .memory = part > 0 ? memory_share_of(profile, gpu.device.model) : 0});
    }
    for (const SampleStore::Channel* channel : gpu.channels) add_events(store, *channel);
  }

  GpuHistory run() && {
    std::ranges::stable_sort(events_, {}, &Event::time);
    for (std::size_t i = 0; i < events_.size(); ++i) {
      apply(events_[i]);
      if (i + 1 < events_.size() && events_[i + 1].time > events_[i].time)
        divide({events_[i].time, events_[i + 1].time});
    }
    return std::move(history_);
  }

 private:
  struct PartNow {
    int slices = 1;
    double memory = 0;  // The fraction of the card's memory that it takes.
    Evidence evidence{};
    // The holders that have a series at this moment, by their kind. The first list that is not
    // empty says who holds the part.
    std::vector<std::uint32_t> assigned{};  // Pods, jobs and users.
    std::vector<std::uint32_t> labels{};    // Values of the label of --by, such as a host's name.
    std::vector<std::uint32_t> processes{};
    std::optional<bool> has_process{};  // This is nullopt while the logs do not show the part.
  };
  struct HolderNow {
    Evidence evidence{};
    std::optional<std::size_t> last_piece{};
  };

  std::uint32_t holder_for(GpuHistory::Holder holder) {
    const auto [found, is_new] = holder_indices_.try_emplace(
        {holder.part, holder.owner}, static_cast<std::uint32_t>(holders_.size()));
    if (is_new) {
      holders_.emplace_back();
      history_.holders.push_back(holder);
    }
    return found->second;
  }

  void add_events(const SampleStore& store, const SampleStore::Channel& channel) {
    const std::uint32_t holder = holder_for({channel.part, channel.owner});
    const std::size_t first = events_.size();
    store.for_each_run(channel, [&](Span span, Level level) {
      if (events_.size() > first && events_.back().time == span.start) {
        events_.back().to = level;
      } else {
        events_.push_back({span.start, holder, channel.metric, Level::unknown, level});
      }
      events_.push_back({span.end, holder, channel.metric, level, Level::unknown});
    });
  }

  void apply(const Event& event) {
    const auto [part_index, owner] = history_.holders[event.holder];
    PartNow& part = parts_[part_index];
    Evidence& own = holders_[event.holder].evidence;
    const bool was_absent = own.empty();
    for (Evidence* evidence : {&part.evidence, &own}) {
      if (event.from != Level::unknown) evidence->count(event.metric, event.from, -1);
      if (event.to != Level::unknown) evidence->count(event.metric, event.to, 1);
    }
    if (owner == nullptr || own.empty() == was_absent) return;
    std::vector<std::uint32_t>& present = owner->is_assigned() ? part.assigned
                                          : owner->is_process  ? part.processes
                                                               : part.labels;
    if (was_absent) return present.push_back(event.holder);
    std::erase(present, event.holder);
  }

  // Divides the GPU among its MIG instances by their slices, if it has any at this moment.
  void divide(Span span) {
    int slices = 0;
    double memory = 0;
    for (std::size_t i = 0; i < parts_.size(); ++i) {
      PartNow& part = parts_[i];
      part.has_process = part.evidence.has_process(
          {is_activity(gpu_.evidence), gpu_.has_memory, i == 0 && gpu_.device.has_mig});
      if (i == 0 || !part.has_process.has_value()) continue;
      slices += part.slices;
      memory += part.memory;
    }
    if (slices == 0 && !parts_[0].has_process.has_value()) return;
    GpuHistory::Stretch now{span};
    if (slices == 0) {
      divide_part(0, 1, now);
    } else {
      // Once all memory is taken, nobody can use the slices that are left, so they are not free.
      const double whole = memory >= 1 ? slices : std::max(slices, card_slices_);
      for (std::uint32_t i = 1; i < parts_.size(); ++i) {
        if (parts_[i].has_process.has_value()) divide_part(i, parts_[i].slices / whole, now);
      }
      if (slices < whole) add_piece({span, (whole - slices) / whole, 0, Doing::free});
    }
    add_stretch(now);
  }

  // Divides one part's share of the GPU equally among those who hold it.
  void divide_part(std::uint32_t index, double share, GpuHistory::Stretch& now) {
    const PartNow& part = parts_[index];
    const bool has_process = part.has_process == true;
    const bool is_assigned = !part.assigned.empty();
    now.is_occupied |= has_process;
    now.is_assigned |= is_assigned;
    now.is_assigned_and_occupied |= is_assigned && has_process;
    const std::vector<std::uint32_t>& present = is_assigned            ? part.assigned
                                                : !part.labels.empty() ? part.labels
                                                                       : part.processes;
    note_findings(part, present.size(), now.span.length());
    const bool may_be_waiting = is_assigned && is_activity(gpu_.evidence);
    if (present.size() <= 1) {
      return add_piece(
          {now.span, share, present.empty() ? index : present[0],
           doing_of(has_process || may_be_waiting, is_assigned, part.evidence.activity()),
           has_process});
    }
    for (const std::uint32_t holder : present) {
      // Exporters can measure utilisation and memory for each owner, but their engine and SM
      // activity is always the whole GPU's. An owner without its own series is judged by the GPU's.
      const Evidence& own = holders_[holder].evidence;
      const Level activity =
          own.utilization() != Level::unknown ? own.utilization() : part.evidence.activity();
      const bool has_own = has_process && own.has_process({}).value_or(true);
      add_piece({now.span, share / static_cast<double>(present.size()), holder,
                 doing_of(has_own || may_be_waiting, is_assigned, activity), has_own, true});
    }
  }

  void note_findings(const PartNow& part, std::size_t holders, Time length) {
    const auto note = [&](Finding finding, bool holds) {
      if (holds) history_.findings[static_cast<std::size_t>(finding)] += length;
    };
    const Evidence& evidence = part.evidence;
    const bool is_listed = evidence.processes() != Level::unknown;
    const bool has_memory = evidence.memory() != Level::unknown;
    note(Finding::from_memory, !is_listed && has_memory);
    note(Finding::from_activity, !is_listed && !has_memory);
    note(Finding::hidden_process, evidence.processes() == Level::none && part.has_process == true);
    note(Finding::stray_activity, part.has_process == false && evidence.activity() == Level::high);
    note(Finding::logs_disagree, holders <= 1 && evidence.contradicts_itself());
  }

  void add_piece(const GpuHistory::Piece& piece) {
    std::optional<std::size_t>& last = holders_[piece.holder].last_piece;
    if (last) {
      GpuHistory::Piece& before = history_.pieces[*last];
      if (before.span.end == piece.span.start && before.doing == piece.doing &&
          before.share == piece.share && before.has_process == piece.has_process) {
        before.span.end = piece.span.end;
        return;
      }
    }
    last = history_.pieces.size();
    history_.pieces.push_back(piece);
  }

  void add_stretch(const GpuHistory::Stretch& now) {
    if (!history_.stretches.empty()) {
      GpuHistory::Stretch& before = history_.stretches.back();
      if (before.span.end == now.span.start && before.is_occupied == now.is_occupied &&
          before.is_assigned == now.is_assigned &&
          before.is_assigned_and_occupied == now.is_assigned_and_occupied) {
        before.span.end = now.span.end;
        return;
      }
    }
    history_.stretches.push_back(now);
  }

  const SampleStore::Gpu& gpu_;
  int card_slices_;
  std::vector<Event> events_;
  std::vector<PartNow> parts_;
  std::vector<HolderNow> holders_;
  std::map<std::pair<std::uint32_t, const Owner*>, std::uint32_t> holder_indices_;
  GpuHistory history_;
};

// A `Lull` is a run of pieces without activity. Its quiet pieces are marked as idle once they add
// up to `idle_after`. A pause, in which there are no samples or no process, adds nothing. It ends
// the lull only if it lasts for `idle_after`, so that a missed sample or a restart hides nothing.
class Lull {
 public:
  void add(GpuHistory::Piece& piece, Time idle_after) {
    if (piece.doing == Doing::unjudged || piece.doing == Doing::unused) return;
    const bool is_quiet = piece.doing == Doing::quiet || piece.doing == Doing::idle;
    if (!is_quiet || piece.span.start - end_ >= idle_after) {
      unmarked_.clear();
      length_ = 0;
    }
    if (!is_quiet) return;
    unmarked_.push_back(&piece);
    length_ += piece.span.length();
    end_ = piece.span.end;
    if (length_ < idle_after) return;
    for (GpuHistory::Piece* quiet : unmarked_) quiet->doing = Doing::idle;
    unmarked_.clear();
  }

 private:
  std::vector<GpuHistory::Piece*> unmarked_;
  Time length_ = 0;
  Time end_ = 0;
};

// Follows the lulls of each holder, and those of each part, whose holder may change.
void mark_idle(GpuHistory& history, std::size_t parts, Time idle_after) {
  std::vector<Lull> of_holders(history.holders.size());
  std::vector<Lull> of_parts(parts);
  for (GpuHistory::Piece& piece : history.pieces) {
    of_holders[piece.holder].add(piece, idle_after);
    // The pieces of holders who share a part overlap, so their times must not be added up. But
    // activity by any of them ends the part's lull.
    if (!piece.is_shared || piece.doing == Doing::active)
      of_parts[history.holders[piece.holder].part].add(piece, idle_after);
  }
}

}  // namespace

GpuHistory history_of(const SampleStore& store, const SampleStore::Gpu& gpu, Time idle_after) {
  GpuHistory history = Sweep(store, gpu).run();
  if (store.has_hours()) mark_idle(history, gpu.parts.size(), idle_after);
  return history;
}

}  // namespace infill::fleet
