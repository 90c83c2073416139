#pragma once

#include <infill/profile.hpp>

#include "report/page.hpp"

namespace infill {

/// Returns the page of `infill profile`. Its table lists the `top` kernels that waste most, or all
/// kernels if `top` is 0.
[[nodiscard]] Page profile_page(const Profile& profile, std::size_t top);

}  // namespace infill
