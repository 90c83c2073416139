#pragma once

#include <infill/units.hpp>

// This file has every number that the `infill` policy goes by, with what a larger value does. They
// were chosen on the model. The host's round trip is not among them, since the policy learns that.

namespace infill::tuned {

using namespace std::chrono_literals;

// Segments.

/// Graphs are cut into this many pieces for each length of the tightest target, within the two
/// bounds below. More pieces get out of a request's way sooner, and each costs a launch.
inline constexpr double pieces_per_target = 10;
inline constexpr Duration shortest_piece = 30us;
inline constexpr Duration longest_piece = 200us;
/// No segment is longer, unless it is one step or a whole request. Longer ones cost the host less,
/// and make shares coarser.
inline constexpr Duration longest_segment = 500us;
/// A request up to this long goes whole, if that is under half of any spare time. More saves
/// launches.
inline constexpr Duration longest_whole = 4ms;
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
/// This part of the queueing at the p99 is kept free behind each request. More shares less.
inline constexpr double reserve = 0.45;
/// Every target is taken to spare this part of itself. More risks the tightest targets.
inline constexpr double least_spare = 0.07;
/// After n samples, the p99 is taken to be 1 + doubt / sqrt(n) times what has been seen. More is
/// safer early on, and holds more batch work.
inline constexpr double doubt = 1.6;
/// Sharing may delay the end of a queue by this many spare times. Few requests inherit all of that
/// delay, so it can exceed 1. More gets more batch work done, and lengthens the tail.
inline constexpr double boldness = 1.65;
/// The delay may use the whole target only after this many requests. More is safer against the
/// first long burst, and shares less until then.
inline constexpr double slow_start = 3000;
/// The delay that one segment causes is counted this many times, since it can be far above the
/// mean. More holds long segments until the targets are idle.
inline constexpr double caution = 2;
/// A step is too long for the whole device if it could delay a request by this many spare times.
/// More keeps long kernels off their lanes.
inline constexpr double long_step = 1.4;

/// This share of the requests may miss, and this number besides. More of either risks the target.
inline constexpr double most_misses = 0.01;
inline constexpr double free_misses = 2;
/// Each cause of misses may use this part of `most_misses`, whatever other causes have used. More
/// risks the target.
inline constexpr double kept_misses = 0.7;
/// The spare time shrinks by this power of the part of the misses used. More shrinks it later.
inline constexpr double miss_power = 8;
/// Steps that are too long are held once they have used this part of the misses. More gets more of
/// them done, and risks the target.
inline constexpr double long_misses = 0.75;
/// Counts of requests are halved at this number. More steadies the p99, and follows change slower.
inline constexpr double remembered_requests = 4096;
/// Requests have stopped after this many mean gaps without one, and long steps then take the whole
/// device. More protects the first request after a pause, and leaves the device idle for longer.
inline constexpr double dormant_gaps = 50;
/// Arrivals are steady if their gaps vary by less than this part. More clears the card more often.
inline constexpr double steady_jitter = 0.05;
/// A tenant with a target waits only for one whose pressure is at least this many times its own.
/// More lets such tenants run together more often.
inline constexpr double yield_ratio = 2;
/// Targets within this factor of each other share a stream priority, and a looser one yields
/// sooner. More makes fewer priorities.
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
inline constexpr double first_sensitivity = 2.5;
/// The weight of each new sample in a moving average. More follows change faster, and noise too.
inline constexpr double learning_rate = 0.02;
/// No segment counts as crowding the others less. More trusts small footprints less.
inline constexpr double least_crowding = 0.05;

// Shares and lanes.

/// Each batch tenant is owed this many times what taking turns would give it. More makes shares
/// more equal, and holds back more tenants that would have done no harm.
inline constexpr double owed = 1.03;
/// The same where weights differ, or there are groups, which say what the shares are meant to be.
inline constexpr double owed_by_weight = 1.25;
/// Shares may be off by this much work. More holds tenants less often, and for longer.
inline constexpr Micros fair_window = 1ms;
/// No tenant is owed more work than this. More makes up for longer spells, by holding others
/// longer.
inline constexpr Micros longest_debt = 8ms;
/// The weight of an equal split against the scaling curves. More trusts the curves less.
inline constexpr double equal_pull = 1;
/// A kernel that cannot keep to its lane counts as this many times slower, for the room that it
/// takes from other lanes. More gives its tenant a wider lane.
inline constexpr double stray_cost = 1.4;
/// A kernel gets its lane once it is within this factor of being too long. More builds more lanes.
inline constexpr double lane_ahead = 2;
/// Lanes of long kernels may use up this part of a target's headroom. More makes them wider.
inline constexpr double lane_caution = 0.8;
/// A lone batch tenant gets a lane beside a target with less headroom and more load than these. The
/// lane costs launches all the time, and pays only while such a target is busy. More of the first,
/// or less of the second, gives it more often.
inline constexpr double tight_headroom = 1.15;
inline constexpr double busy_load = 0.2;
/// The SMs are split only while this part of them is in the lanes of busy tenants. More leaves
/// fewer SMs idle, and splits less often.
inline constexpr double busy_lanes = 0.75;
/// A round of the trial between split and shared SMs lasts this long.
/// More measures better, and costs more for each try.
inline constexpr Duration trial_round = 5ms;
/// The way with fewer rounds gets this much benefit of the doubt. More tries the worse way more
/// often.
inline constexpr double trial_doubt = 0.2;
/// A round counts this much less with each later round. More notices a change sooner, at more cost.
inline constexpr double trial_fading = 0.005;

// Elastic kernels.

/// A kernel under this length is launched with its neighbour, at that one's size. More saves the
/// host work, and runs longer kernels at a size that was not chosen for them.
inline constexpr Duration brief_kernel = 10us;
/// A launch takes the host this long, and leaves this gap on its stream. More of either leaves
/// short kernels less room, since they could not use it.
inline constexpr Micros launch_cost = 4us;
inline constexpr Micros launch_gap = 1us;
/// The fullest SM may hold this much more of a kernel's threads than the others, as a part of an
/// SM. More keeps kernels that are bound by arithmetic larger.
inline constexpr float extra_block = 0.125F;
/// A kernel that keeps this part of the SMs busy counts as bound by arithmetic. More lets its
/// neighbours use half blocks more often.
inline constexpr float arithmetic_load = 0.8F;
/// A change of sizes must promise this part more speed. More stays closer to equal parts.
inline constexpr float least_gain = 0.002F;
/// Each way of sizing is measured for this long. More measures better, and costs more for each try.
inline constexpr Duration room_round = 2ms;
/// The ways are measured again after this time. More notices a change later, at less cost.
inline constexpr Duration room_trial_period = 1s;
/// After one round, a way may be this much better than it seemed. More measures close ways for
/// longer, and tries natural launches more often. No way gets more rounds than the second number.
inline constexpr double room_doubt = 0.04;
inline constexpr int most_room_rounds = 4;
/// A kernel does not mind waiting for one that is this many times shorter. More shrinks more often.
inline constexpr float much_longer = 8;

}  // namespace infill::tuned
