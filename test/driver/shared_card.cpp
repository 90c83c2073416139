#include "test/driver/shared_card.hpp"

#include <fcntl.h>
#include <unistd.h>

#include <cstdlib>
#include <tuple>

namespace infill::test_driver {
namespace {

constexpr off_t slot_size = sizeof(std::size_t);

struct flock lock_on_slot(off_t offset) {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = offset, .l_len = slot_size};
}

// The file is never closed, since that would drop this process's lock.
int card_file() {
  const char* const path = std::getenv("TEST_DRIVER_CARD");  // NOLINT(concurrency-mt-unsafe)
  static const int file = path != nullptr ? ::open(path, O_RDWR | O_CREAT | O_CLOEXEC, 0600) : -1;
  return file;
}

off_t take_slot() {
  off_t slot = 0;
  for (struct flock lock = lock_on_slot(slot); ::fcntl(card_file(), F_SETLK, &lock) != 0;)
    lock = lock_on_slot(slot += slot_size);
  return slot;
}

}  // namespace

std::map<pid_t, std::size_t> processes_on_card() {
  std::map<pid_t, std::size_t> processes;
  std::size_t taken = 0;
  for (off_t at = 0; card_file() >= 0 && ::pread(card_file(), &taken, slot_size, at) > 0;
       at += slot_size) {
    struct flock lock = lock_on_slot(at);  // Unlike F_GETLK, this shows our own lock too.
    if (::fcntl(card_file(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
      processes[lock.l_pid] = taken;
  }
  return processes;
}

std::size_t taken_by_others() {
  std::size_t sum = 0;
  for (const auto& [pid, bytes] : processes_on_card()) sum += pid != ::getpid() ? bytes : 0;
  return sum;
}

void publish_taken(std::size_t bytes) {
  if (card_file() < 0) return;
  static const off_t own_slot = take_slot();
  std::ignore = ::pwrite(card_file(), &bytes, slot_size, own_slot);
}

}  // namespace infill::test_driver
