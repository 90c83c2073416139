#pragma once

#include <infill/units.hpp>

namespace infill::tuned {

using namespace std::chrono_literals;

inline constexpr double pieces_per_target = 12;
inline constexpr Duration shortest_piece = 30us;
inline constexpr Duration longest_piece = 200us;
inline constexpr Duration longest_segment = 500us;
inline constexpr int most_in_flight = 16;
inline constexpr std::size_t looked_at = 8;
inline constexpr Duration next_look = 10us;
inline constexpr double least_spare = 0.07;
inline constexpr double doubt = 2;
inline constexpr double boldness = 1.0;
inline constexpr double blocking = 1.0;
inline constexpr double aim = 0.92;
inline constexpr double miss_limit = 0.007;
inline constexpr double gamble_limit = 0.004;
inline constexpr double remembered_requests = 4096;
inline constexpr double regular_jitter = 0.05;
inline constexpr double yield_ratio = 2;
inline constexpr double tier_width = 8;
inline constexpr double past_saving = 10;
inline constexpr Duration patience = 20ms;
inline constexpr Duration probation = 1s;
inline constexpr int floor_wait = 200;
inline constexpr double first_sensitivity = 1.5;
inline constexpr double memory = 0.02;
inline constexpr double lead_part = 0.1;
inline constexpr double least_crowding = 0.05;
inline constexpr double owed = 1.15;
inline constexpr Micros fair_window = 2ms;
inline constexpr Duration trial = 5ms;
inline constexpr double trial_every = 64;
inline constexpr double lane_caution = 0.7;
inline constexpr double stray = 1.0;
inline constexpr double lone_lane = 0.5;

}  // namespace infill::tuned
