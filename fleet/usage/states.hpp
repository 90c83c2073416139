#pragma once

#include <array>
#include <vector>

#include "fleet/samples/sample_store.hpp"

// Works out from one GPU's series who held it at each moment, and what they did with it. A
// part is the whole GPU or one of its MIG instances, and a share is a fraction of the whole GPU.

namespace infill::fleet {

/// What a holder does with its share of a GPU. The last three all count as working.
///
/// Logs that have only activity cannot show a process that waits. There, an assigned GPU without
/// activity is `idle` or `quiet`, and never `unused`.
enum class Doing : std::uint8_t {
  free,    ///< Nobody holds it.
  unused,  ///< It is assigned, and has no process.
  idle,    ///< It has a process that shows no activity for a long time.
  quiet,   ///< It has a process that shows no activity for a short time.
  active,
  unjudged,  ///< It has a process, and the logs do not say whether that is active.
};

/// The ways to learn whether a GPU has a process, and the contradictions that can be met.
enum class Finding : std::uint8_t {
  from_memory,
  from_activity,
  hidden_process,  ///< The list of processes is empty, but memory and activity show one.
  stray_activity,  ///< There is activity, but no user's process.
  logs_disagree,   ///< One series shows much memory in use, and another none but a desktop's.
};
inline constexpr std::size_t finding_count = 5;

struct GpuHistory {
  /// A `Holder` is one owner, or nobody, on one part of the GPU.
  struct Holder {
    std::uint32_t part = 0;
    const Owner* owner = nullptr;
  };
  /// A `Piece` is a span in which one holder had a share of the GPU, and did one thing with it. At
  /// any moment, the shares add up to 1.
  struct Piece {
    Span span;
    double share = 1;
    std::uint32_t holder = 0;
    Doing doing = Doing::free;
    bool has_process = false;
    bool is_shared = false;  ///< Whether others held the same part at that time.
  };
  /// A `Stretch` is a span in which these facts about the GPU as a whole stay the same.
  struct Stretch {
    Span span;
    bool is_occupied = false;
    bool is_assigned = false;
    bool is_assigned_and_occupied = false;  ///< Whether an owner that it is assigned to uses it.
  };

  std::vector<Holder> holders;
  std::vector<Piece> pieces;       ///< Each holder's pieces are in order of time.
  std::vector<Stretch> stretches;  ///< These are in order, and cover all the time that is known.
  std::array<Time, finding_count> findings{};  ///< For how long each `Finding` held.

  [[nodiscard]] Time time_of(Finding finding) const {
    return findings.at(static_cast<std::size_t>(finding));
  }
};

/// Returns a GPU's history. A holder is idle from the start of any time without activity that
/// lasts for `idle_after`, even if its pods or processes are replaced meanwhile.
[[nodiscard]] GpuHistory history_of(const SampleStore& store, const SampleStore::Gpu& gpu,
                                    Time idle_after);

}  // namespace infill::fleet
