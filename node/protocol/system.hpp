#pragma once

#include <atomic>
#include <cstdint>

#include <infill/units.hpp>

#include "base/process/descriptor.hpp"

// The system calls that the proxy and the daemon share. A failure is a return value, with `errno`
// set, since the proxy has no exceptions.

namespace infill::node {

/// Returns the time on CLOCK_MONOTONIC.
[[nodiscard]] Duration now() noexcept;

/// Sleeps for up to `time` while `word` holds `seen`. The word may be in shared, read-only memory.
void sleep_on(const std::atomic<std::uint32_t>& word, std::uint32_t seen, Duration time) noexcept;
void wake_sleepers(const std::atomic<std::uint32_t>& word) noexcept;

/// Waits for up to `time` until either descriptor can be read, and returns whether `first` can. A
/// negative descriptor is ignored.
bool await_input(int first, int second, Duration time) noexcept;

/// Returns a socket that is connected to the daemon at `path`, and that never blocks.
[[nodiscard]] Descriptor connect_to(const char* path) noexcept;

/// Sends one packet, with `descriptor` unless that is negative. Returns whether it went.
bool send_packet(int socket, const void* data, std::size_t size, int descriptor = -1) noexcept;

struct Packet {
  enum class State : std::uint8_t { read, none_yet, closed };
  State state = State::closed;
  std::size_t size = 0;  ///< The whole size, which may be more than was read.
  Descriptor descriptor{};
};
[[nodiscard]] Packet receive_packet(int socket, void* data, std::size_t size) noexcept;

/// Returns a pidfd, which can be read once the process has ended. Linux has these from 5.3 on.
[[nodiscard]] Descriptor watch_process(pid_t pid) noexcept;

/// Returns a new, empty file in memory.
[[nodiscard]] Descriptor memory_file() noexcept;

/// An `OwnPage` is zeroed shared memory that can be written only through `address`.
struct OwnPage {
  void* address = nullptr;  ///< This is null if the page could not be made.
  Descriptor file{};
};
[[nodiscard]] OwnPage make_page(std::size_t size) noexcept;

/// Maps another's page for reading, in place of whatever is at `address` if that is given. Returns
/// null if the file is too short, or could shrink, since a read would then raise SIGBUS.
[[nodiscard]] void* map_page(int file, std::size_t size, void* address = nullptr) noexcept;

/// Maps read-only zeros, in place of whatever is at `address` if that is given.
void* map_zeros(std::size_t size, void* address = nullptr) noexcept;

}  // namespace infill::node
