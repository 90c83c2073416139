#pragma once

#include "base/json.hpp"

namespace infill {

/// Prints the daemon's status, which `node::encode` wrote, as tables.
void print_top_page(const Json& status);

}  // namespace infill
