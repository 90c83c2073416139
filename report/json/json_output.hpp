#pragma once

#include <string>
#include <vector>

#include "bench/card/machine.hpp"
#include "bench/study/report.hpp"

// The documents of --json. Other programs rely on their names: add to them, and rename nothing.

namespace infill {

/// `order` lists the kernels' indices as they are to appear.
void print_json(const Profile& profile, const std::vector<std::size_t>& order);
void print_json(const Report& report, const Scenario& scenario);
void print_json(const Diagnosis& diagnosis);

}  // namespace infill
