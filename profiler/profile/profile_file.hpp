#pragma once

#include <string>
#include <string_view>

#include <infill/profile.hpp>

namespace infill {

/// The member that marks a JSON document as a saved profile, and holds its format's version.
inline constexpr std::string_view profile_marker = "infill_profile";
inline constexpr int profile_format = 1;

[[nodiscard]] bool is_profile_member(std::string_view key);

/// A profile as it is saved. Predicted curves are left out, so that a file gains from a better
/// model.
[[nodiscard]] std::string serialize_profile(const Profile& profile);

/// @throws InputError
[[nodiscard]] Profile parse_profile(std::string_view text);

/// A profile's "device" member by itself.
[[nodiscard]] std::string serialize_gpu(const GpuSpec& gpu);
/// None unless it describes a card.
[[nodiscard]] std::optional<GpuSpec> parse_gpu(std::string_view text);

}  // namespace infill
