#include "node/protocol/system.hpp"

#include <fcntl.h>
#include <linux/futex.h>
#include <poll.h>
#include <sys/mman.h>
#include <sys/socket.h>
#include <sys/syscall.h>
#include <sys/un.h>

#include <algorithm>
#include <array>
#include <cerrno>
#include <climits>
#include <cstring>
#include <ctime>

namespace infill::node {
namespace {

timespec to_timespec(Duration time) noexcept {
  const auto count = std::max(time, Duration{}).count();
  return {count / std::nano::den, count % std::nano::den};
}

// The space for one descriptor beside a packet.
struct alignas(cmsghdr) Attachment : std::array<char, CMSG_SPACE(sizeof(int))> {};

void* map(void* address, std::size_t size, int access, int flags, int file) noexcept {
  void* const mapped =
      ::mmap(address, size, access, flags | (address != nullptr ? MAP_FIXED : 0), file, 0);
  return mapped != MAP_FAILED ? mapped : nullptr;
}

}  // namespace

Duration now() noexcept {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return std::chrono::seconds(time.tv_sec) + Duration(time.tv_nsec);
}

void sleep_on(const std::atomic<std::uint32_t>& word, std::uint32_t seen, Duration time) noexcept {
  const timespec limit = to_timespec(time);
  ::syscall(SYS_futex, &word, FUTEX_WAIT, seen, &limit);
}

void wake_sleepers(const std::atomic<std::uint32_t>& word) noexcept {
  ::syscall(SYS_futex, &word, FUTEX_WAKE, INT_MAX);
}

bool await_input(int first, int second, Duration time) noexcept {
  std::array<pollfd, 2> watched = {{{first, POLLIN, 0}, {second, POLLIN, 0}}};
  const timespec limit = to_timespec(time);
  return ::ppoll(watched.data(), watched.size(), &limit, nullptr) > 0 && watched[0].revents != 0;
}

Descriptor connect_to(const char* path) noexcept {
  sockaddr_un address{.sun_family = AF_UNIX};
  std::strncpy(std::data(address.sun_path), path, sizeof address.sun_path - 1);
  Descriptor socket(::socket(AF_UNIX, SOCK_SEQPACKET | SOCK_CLOEXEC | SOCK_NONBLOCK, 0));
  if (socket.get() < 0 ||
      ::connect(socket.get(), reinterpret_cast<sockaddr*>(&address), sizeof address) != 0)
    return Descriptor();
  return socket;
}

bool send_packet(int socket, const void* data, std::size_t size, int descriptor) noexcept {
  iovec part{const_cast<void*>(data), size};
  msghdr message{.msg_iov = &part, .msg_iovlen = 1};
  Attachment attachment{};
  if (descriptor >= 0) {
    message.msg_control = attachment.data();
    message.msg_controllen = attachment.size();
    cmsghdr* const header = CMSG_FIRSTHDR(&message);
    *header = {
        .cmsg_len = CMSG_LEN(sizeof(int)), .cmsg_level = SOL_SOCKET, .cmsg_type = SCM_RIGHTS};
    std::memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
  }
  return ::sendmsg(socket, &message, MSG_NOSIGNAL | MSG_DONTWAIT) >= 0;
}

Packet receive_packet(int socket, void* data, std::size_t size) noexcept {
  iovec part{data, size};
  Attachment attachment{};
  // With exactly this length, the kernel closes any descriptor after the first.
  msghdr message{.msg_iov = &part,
                 .msg_iovlen = 1,
                 .msg_control = attachment.data(),
                 .msg_controllen = CMSG_LEN(sizeof(int))};
  constexpr int flags = MSG_DONTWAIT | MSG_TRUNC | MSG_CMSG_CLOEXEC;
  ssize_t received = ::recvmsg(socket, &message, flags);
  // A peer that closes with a packet of ours unread causes this error once. What it sent is kept.
  if (received < 0 && errno == ECONNRESET) received = ::recvmsg(socket, &message, flags);
  if (received < 0) return {errno == EAGAIN ? Packet::State::none_yet : Packet::State::closed};
  int descriptor = -1;
  if (const cmsghdr* const header = CMSG_FIRSTHDR(&message);
      header != nullptr && header->cmsg_type == SCM_RIGHTS &&
      header->cmsg_len == CMSG_LEN(sizeof(int)))
    std::memcpy(&descriptor, CMSG_DATA(header), sizeof(int));
  return {received > 0 ? Packet::State::read : Packet::State::closed,
          static_cast<std::size_t>(received), Descriptor(descriptor)};
}

Descriptor watch_process(pid_t pid) noexcept {
  return Descriptor(static_cast<int>(::syscall(SYS_pidfd_open, pid, 0)));
}

Descriptor memory_file() noexcept {
  // glibc has had a function for this only since 2.27.
  return Descriptor(
      static_cast<int>(::syscall(SYS_memfd_create, "infill", MFD_CLOEXEC | MFD_ALLOW_SEALING)));
}

OwnPage make_page(std::size_t size) noexcept {
  OwnPage page{.file = memory_file()};
  if (::ftruncate(page.file.get(), static_cast<off_t>(size)) != 0 ||
      ::fcntl(page.file.get(), F_ADD_SEALS, F_SEAL_SHRINK | F_SEAL_GROW) != 0)
    return {};
  page.address = map(nullptr, size, PROT_READ | PROT_WRITE, MAP_SHARED, page.file.get());
  if (page.address == nullptr) return {};
  ::madvise(page.address, size, MADV_DONTFORK);
  // Linux has this seal from 5.1 on. Before that, only good will keeps others from writing.
  ::fcntl(page.file.get(), F_ADD_SEALS, F_SEAL_FUTURE_WRITE);
  return page;
}

void* map_page(int file, std::size_t size, void* address) noexcept {
  const int seals = ::fcntl(file, F_GET_SEALS);
  if (seals < 0 || (seals & F_SEAL_SHRINK) == 0 ||
      ::lseek(file, 0, SEEK_END) < static_cast<off_t>(size))
    return nullptr;
  return map(address, size, PROT_READ, MAP_SHARED, file);
}

void* map_zeros(std::size_t size, void* address) noexcept {
  return map(address, size, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS, -1);
}

}  // namespace infill::node
