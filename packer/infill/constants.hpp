#pragma once

#include <infill/units.hpp>

// This file has every number that the `infill` policy goes by, with what a larger value does. They
// were chosen on the model. The host's costs are not among them, since the policy learns those.

namespace infill::tuned {

using namespace std::chrono_literals;

// Segments.

/// Graphs are cut into this many pieces for each length of the tightest target, within the two
/// bounds below. More pieces get out of a request's way sooner, and each costs a launch.
inline constexpr double pieces_per_target = 12;
inline constexpr Duration shortest_piece = 30us;
inline constexpr Duration longest_piece = 200us;
/// No segment is longer, unless it is one step or a whole request. Longer ones cost the host less,
/// and make shares coarser.
inline constexpr Duration longest_segment = 500us;
/// A segment is launched this part of the spare time before it is needed. More leaves fewer gaps on
/// the GPU, and puts more work in a new request's way.
inline constexpr double early_launch = 0.1;
/// A tenant has at most this many segments in flight. More fill the driver's queues.
inline constexpr int most_in_flight = 16;
/// A decision looks at this many tenants with targets, and as many without. More cost more.
inline constexpr std::size_t looked_at = 16;
/// Held work is looked at again this many times in the length of a piece. More cost more.
inline constexpr int looks_per_piece = 8;

// Targets.

/// Requests are meant to end within this part of their target. More leaves less for error.
inline constexpr double aim = 0.92;
/// Every target is taken to spare this part of itself. More risks the tightest targets.
inline constexpr double least_spare = 0.07;
/// After n requests, the p99 is taken to be 1 + doubt / sqrt(n) times what has been seen. More is
/// safer early on, and holds more batch work.
inline constexpr double doubt = 2;
/// A queue may run this many spare times behind the queue alone. Most run far less behind, so it
/// can exceed 1. More gets more batch work done, and lengthens the tail.
inline constexpr double boldness = 1.0;
/// A step is too long for the whole device if it could delay a request by this many spare times. Few
/// requests meet the whole of a step, so it can exceed 1. More keeps long kernels off their lanes.
inline constexpr double long_step = 1.5;
/// The spare time falls to 0 as the share of missed requests nears this. More comes closer to the 1%
/// that a p99 allows.
inline constexpr double most_misses = 0.008;
/// Until this part of those misses is used, even a step that is too long may take the whole device.
/// More uses the device more where no lane helps, and risks the target.
inline constexpr double risked_misses = 0.5;
inline constexpr double worst = 2;
inline constexpr double free_part = 1;
inline constexpr double crowd_step = 1;
/// Counts of requests are halved at this number. More steadies the p99, and follows change slower.
inline constexpr double remembered_requests = 4096;
/// Arrivals are steady if their gaps vary by less than this part. More clears the card more often.
inline constexpr double steady_jitter = 0.05;
/// A tenant with a target waits only for one under this many times its own pressure. More lets such
/// tenants run together more often.
inline constexpr double yield_ratio = 2;
/// Targets within this factor of each other share a stream priority. More makes fewer priorities.
inline constexpr double tier_width = 8;

// Bad tenants.

/// A tenant is past saving once a request has waited this many targets, and hung once a segment has
/// taken this many times its due. `patience` is added to both. More is slower to contain it.
inline constexpr double hopeless = 10;
inline constexpr Duration patience = 20ms;
/// A tenant that would keep up alone is served again after this time as batch work. More protects
/// the others for longer.
inline constexpr Duration probation = 1s;
/// A segment goes, whatever holds it, after waiting this many times its own length, and `patience`
/// at least. More lowers the floor of batch work, and the harm that it does.
inline constexpr int longest_wait = 200;

// Learning.

/// The first guess at how much a tenant slows for each unit of crowding. More starts out safer.
inline constexpr double first_sensitivity = 1.5;
/// The weight of each new sample in a moving average. More follows change faster, and noise too.
inline constexpr double learning_rate = 0.02;
/// No segment counts as crowding the others less. More trusts small footprints less.
inline constexpr double least_crowding = 0.05;

// Shares and lanes.

/// Each batch tenant is owed this many times what taking turns would give it. More makes shares
/// more equal, and holds back more tenants that would have done no harm.
inline constexpr double owed = 1.15;
/// Shares may be off by this much work. More holds tenants less often, and for longer.
inline constexpr Micros fair_window = 2ms;
/// The weight of an equal split against the scaling curves. More trusts the curves less.
inline constexpr double equal_pull = 1;
/// A kernel that cannot keep to its lane counts as this many times slower, for the room that it
/// takes from other lanes. More gives its tenant a wider lane.
inline constexpr double stray_cost = 1.4;
inline constexpr double stray_blend = 1;
/// Lanes of long kernels may use up this part of a target's headroom. More makes them wider.
inline constexpr double lane_caution = 0.7;
/// A lone batch tenant gets half of the SMs as a lane while some target has less headroom than this.
/// More keeps that lane for longer, at the cost of graphs in more pieces.
inline constexpr double little_headroom = 1.3;
/// A round of the trial between split and shared SMs lasts this long, or longer for long segments.
/// More measures better, and costs more for each try.
inline constexpr Duration trial_round = 5ms;
/// The way with fewer rounds gets this much benefit of the doubt. More tries the worse way more often.
inline constexpr double trial_doubt = 0.1;
/// A round counts this much less with each later round. More notices a change sooner, at more cost.
inline constexpr double trial_fading = 0.005;

}  // namespace infill::tuned
