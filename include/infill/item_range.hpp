#pragma once

#include <cstdint>

namespace infill {

/// The items from `first` to `end - 1` of an elastic kernel. A kernel that has a parameter of this
/// type lets infill launch it several times, each time with a part of the range that was submitted.
/// See <infill/elastic.cuh>.
struct ItemRange {
  std::int64_t first = 0;
  std::int64_t end = 0;
};

}  // namespace infill
