#pragma once

#include <thread>

namespace infill {

/// Returns whether a thread of this process may be pinned to the CPU core with this number.
[[nodiscard]] bool can_pin_to(int core);

/// Makes the calling thread run only on `core`, and returns whether the system allowed that.
[[nodiscard]] bool pin_this_thread(int core) noexcept;

/// A new thread inherits the cores of the thread that started it. If the calling thread has been
/// pinned, this gives `started` the cores that the caller had before, so that the two do not
/// compete for one core.
void release_from_pin(std::thread& started) noexcept;

}  // namespace infill
