#include "node/proxy/memory/tally.hpp"

#include <fcntl.h>

#include <cerrno>
#include <climits>
#include <cstdio>
#include <tuple>

#include "node/protocol/terms.hpp"

namespace infill::proxy {
namespace {

constexpr off_t entry_size = sizeof(Bytes);

struct flock lock_on(off_t entry) noexcept {
  return {.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = entry, .l_len = entry_size};
}

}  // namespace

Tally::Tally(const char* gpu) noexcept {
  const char* const stem = node::variable(node::tally_variable);
  node::Text<PATH_MAX> path{};
  if (*stem != '\0' && std::snprintf(path.data(), path.size(), "%s-%s", stem, gpu) > 0)
    file_ = Descriptor(::open(path.data(), O_RDWR | O_CREAT | O_CLOEXEC | O_NOFOLLOW, 0600));
}

Bytes Tally::others() const noexcept {
  Bytes sum = 0;
  Bytes bytes = 0;
  for (off_t entry = 0; ::pread(file_.get(), &bytes, entry_size, entry) == entry_size;
       entry += entry_size) {
    struct flock lock = lock_on(entry);  // Our own lock does not show.
    if (bytes > 0 && ::fcntl(file_.get(), F_OFD_GETLK, &lock) == 0 && lock.l_type != F_UNLCK)
      sum += bytes;
  }
  return sum;
}

void Tally::set_own(Bytes bytes) noexcept {
  for (off_t entry = 0; file_.is_open() && own_entry_ < 0; entry += entry_size) {
    if (struct flock lock = lock_on(entry); ::fcntl(file_.get(), F_OFD_SETLK, &lock) == 0) {
      own_entry_ = entry;
    } else if (errno != EAGAIN && errno != EACCES) {
      close();
    }
  }
  if (file_.is_open()) std::ignore = ::pwrite(file_.get(), &bytes, entry_size, own_entry_);
}

}  // namespace infill::proxy
