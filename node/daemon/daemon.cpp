#include "node/daemon/daemon.hpp"

#include <sys/epoll.h>
#include <sys/resource.h>
#include <sys/socket.h>

#include <mutex>

#include "base/errors.hpp"
#include "node/daemon/roster.hpp"
#include "runtime/metrics/http_server.hpp"

namespace infill::node {
namespace {

using namespace std::chrono_literals;

// A new daemon grants no guarantee for this long, in which the last one's tenants come back.
constexpr Duration rejoining_time = 250ms;
// A daemon that `infill run` started ends after this long without a tenant.
constexpr Duration on_demand_linger = 30s;
// When it has no descriptor left, the daemon takes no connections for this long.
constexpr Duration accepting_pause = 100ms;

// A `Peer` is the other end of one connection.
struct Peer {
  Descriptor socket;
  Credentials who;
  Descriptor process{};            // A pidfd, which becomes readable when the process ends.
  Descriptor lifeline{};           // See run/keeper.hpp.
  std::optional<Hello> waiting{};  // An admission that must wait for `rejoining_time`.
  Roster::Member* member = nullptr;
};

void notify(const Peer& peer, Notice::Kind kind, const std::string& text, int file = -1) {
  Notice notice{kind};
  text.copy(notice.text.data(), notice.text.size() - 1);
  send_packet(peer.socket.get(), &notice, sizeof notice, file);
}

// The daemon has one thread, which never waits for a client. The metrics have another.
class Daemon {
 public:
  Daemon(Listener listener, const DaemonOptions& options, int stop)
      : listener_(std::move(listener)), options_(options) {
    if (!events_.is_open()) throw Error("epoll_create1: " + system_message(errno));
    // Clients then learn this process from SO_PEERCRED, even if another opened the socket.
    ::listen(listener_.socket.get(), SOMAXCONN);
    watch(stop, stop_key);
  }
  Daemon(const Daemon&) = delete;
  Daemon& operator=(const Daemon&) = delete;
  ~Daemon() { ::unlink(options_.socket.c_str()); }

  void serve() {
    std::array<epoll_event, 256> events{};
    for (std::size_t count = 0; true;) {
      std::unique_lock lock(mutex_);
      for (const epoll_event& event : std::span(events).first(count)) {
        if (event.data.u64 == stop_key) return;
        handle(event.data.u64);
      }
      // Deaths are handled before questions are answered, so a dead tenant's memory is free for
      // them.
      const Duration next = do_chores(now());
      if (now() >= ends_at_) return;
      lock.unlock();
      const auto wait = std::chrono::ceil<std::chrono::milliseconds>(
          std::clamp<Duration>(std::min(next, ends_at_) - now(), {}, 1h));
      count = static_cast<std::size_t>(
          std::max(0, ::epoll_wait(events_.get(), events.data(), events.size(),
                                   static_cast<int>(wait.count()))));
    }
  }

  HttpReply page(std::string_view path) {
    const std::scoped_lock lock(mutex_);
    if (path == "/metrics") return HttpReply::of_metrics(to_prometheus(roster_.status()));
    return path == "/health" ? HttpReply{.text = "good\n"} : HttpReply{HttpReply::not_found};
  }

 private:
  // A peer's key is a multiple of `per_peer`, and is that of its socket. Its other two descriptors
  // have the keys that follow.
  enum KeyOffset : std::uint8_t { of_socket, of_process, of_lifeline, per_peer };
  static constexpr std::uint64_t stop_key = 0;
  static constexpr std::uint64_t listener_key = 1;

  void watch(int descriptor, std::uint64_t key, std::uint32_t wanted = EPOLLIN) const {
    epoll_event event{wanted, {.u64 = key}};
    ::epoll_ctl(events_.get(), EPOLL_CTL_ADD, descriptor, &event);
  }

  void handle(std::uint64_t key) {
    if (key == listener_key) return accept_peers();
    const auto found = peers_.find(key - (key % per_peer));
    if (found == peers_.end()) return;
    Peer& peer = found->second;
    if (key % per_peer == of_socket) {
      if (read(key, peer)) return;
      close(peer.socket);
    } else {
      close(key % per_peer == of_process ? peer.process : peer.lifeline);
    }
    const bool is_admitted = peer.member != nullptr && peer.member->kind == Hello::Kind::admit;
    if (is_admitted && key % per_peer == of_process) peer.member->tenant->root = 0;
    // The socket of `infill run` closes as it becomes the program, and the tenant stays.
    if (!is_admitted || !(peer.process.is_open() || peer.lifeline.is_open())) drop(found->first);
  }

  // epoll goes on reporting a closed descriptor while any other process has a copy of it.
  void close(Descriptor& descriptor) const {
    ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, descriptor.get(), nullptr);
    descriptor = Descriptor();
  }

  // Does what is due, and returns when more will be.
  Duration do_chores(Duration time) {
    if (time >= accept_at_) {
      watch(listener_.socket.get(), listener_key);
      accept_at_ = Duration::max();
    }
    if (time >= admit_at_) {
      admit_at_ = Duration::max();
      std::vector<std::uint64_t> refused;
      for (auto& [key, peer] : peers_) {
        const std::optional<Hello> hello = std::exchange(peer.waiting, std::nullopt);
        if (hello && !greet(key, peer, *hello, std::move(peer.lifeline))) refused.push_back(key);
      }
      for (const std::uint64_t key : refused) drop(key);
    }
    if (options_.is_on_demand)
      ends_at_ = roster_.is_empty() ? std::min(ends_at_, time + on_demand_linger) : Duration::max();
    return std::min({roster_.review(time), accept_at_, admit_at_});
  }

  void accept_peers() {
    for (int left = 64; left > 0; --left) {
      Descriptor socket(
          ::accept4(listener_.socket.get(), nullptr, nullptr, SOCK_CLOEXEC | SOCK_NONBLOCK));
      if (!socket.is_open()) {
        if (errno == EAGAIN) return;
        ::epoll_ctl(events_.get(), EPOLL_CTL_DEL, listener_.socket.get(), nullptr);
        accept_at_ = now() + accepting_pause;
        return;
      }
      const Credentials who = credentials_of(socket.get(), options_.group);
      Peer peer{std::move(socket), who};
      if (!who.is_admitted) {
        notify(peer, Notice::Kind::refused, "the daemon admits only its own user and its --group");
        continue;
      }
      watch(peer.socket.get(), last_key_ += per_peer);
      peers_.emplace(last_key_, std::move(peer));
    }
  }

  // Reads what the peer has sent, and returns whether to keep it. The number of packets is limited,
  // so that one peer cannot keep the daemon from the others.
  bool read(std::uint64_t key, Peer& peer) {
    for (int left = 64; left > 0; --left) {
      Hello hello;
      Packet packet = receive_packet(peer.socket.get(), &hello, sizeof hello);
      if (packet.state == Packet::State::none_yet) break;
      if (packet.state == Packet::State::closed) return false;
      if (peer.member != nullptr || peer.waiting) {
        if (packet.size != sizeof nudge || peer.member == nullptr || peer.member->gpu == nullptr)
          return false;
        peer.member->gpu->stir();
      } else if (packet.size != sizeof hello || hello.version != protocol_version) {
        notify(peer, Notice::Kind::refused, "the daemon is another version of infill");
        return false;
      } else if (!greet(key, peer, hello, std::move(packet.descriptor))) {
        return false;
      }
    }
    return true;
  }

  // Acts on the hello, and returns whether to keep the peer.
  bool greet(std::uint64_t key, Peer& peer, const Hello& hello, Descriptor file) {
    try {
      if (hello.kind < Hello::Kind::admit || hello.kind >= Hello::Kind::status) {
        if (hello.kind == Hello::Kind::status) send_status(peer);
        return false;
      }
      const bool is_new_program = hello.kind == Hello::Kind::admit && hello.is_repeated == 0;
      if (hello.kind == Hello::Kind::admit) peer.lifeline = std::exchange(file, Descriptor());
      if (is_new_program && hello.terms.guarantee > 0 && admit_at_ != Duration::max()) {
        peer.waiting = hello;
        return true;
      }
      if (is_new_program) drop_earlier_admission(peer.who.pid);
      peer.member = &roster_.enter(hello, peer.who, peer.socket.get(), std::move(file));
    } catch (const Error& error) {
      notify(peer, Notice::Kind::refused, error.what());
      return false;
    }
    // Where there is no pidfd, the end of a client's connection stands for the process's.
    peer.process = watch_process(peer.who.pid);
    watch(peer.process.get(), key + of_process);
    watch(peer.lifeline.get(), key + of_lifeline, EPOLLHUP);
    if (hello.kind == Hello::Kind::admit) {
      roster_.review(now());  // The others know of the guarantee before the program starts.
      notify(peer, Notice::Kind::admitted, peer.member->tenant->name);
    }
    return true;
  }

  // A program that becomes `infill run` again has left its first tenant.
  void drop_earlier_admission(pid_t pid) {
    const auto earlier = std::ranges::find_if(peers_, [&](const auto& entry) {
      const Peer& peer = entry.second;
      return peer.member != nullptr && peer.member->kind == Hello::Kind::admit &&
             peer.process.is_open() && peer.who.pid == pid;
    });
    if (earlier == peers_.end()) return;
    notify(earlier->second, Notice::Kind::replaced, "");
    drop(earlier->first);
  }

  // The status goes in a file, which can have any size and never makes the daemon wait.
  void send_status(const Peer& peer) {
    const std::string text = compact_json(encode(roster_.status()));
    const Descriptor file = memory_file();
    if (::write(file.get(), text.data(), text.size()) != std::ssize(text))
      throw Error("the daemon cannot write its status: " + system_message(errno));
    notify(peer, Notice::Kind::status, "", file.get());
  }

  void drop(std::uint64_t key) {
    Peer& peer = peers_.at(key);
    if (peer.member != nullptr) roster_.leave(*peer.member);
    close(peer.lifeline);
    peers_.erase(key);
  }

  Listener listener_;
  const DaemonOptions& options_;
  Descriptor events_{::epoll_create1(EPOLL_CLOEXEC)};
  std::mutex mutex_;
  Roster roster_;
  std::map<std::uint64_t, Peer> peers_;
  std::uint64_t last_key_ = 0;
  Duration accept_at_{};  // When to start taking connections, if that is paused.
  Duration admit_at_ = now() + rejoining_time;
  Duration ends_at_ = Duration::max();
};

}  // namespace

void run_daemon(Listener listener, const DaemonOptions& options, int stop) {
  // Each client takes up to three descriptors, and the usual soft limit is 1,024.
  if (rlimit files{}; ::getrlimit(RLIMIT_NOFILE, &files) == 0) {
    files.rlim_cur = files.rlim_max;
    ::setrlimit(RLIMIT_NOFILE, &files);
  }
  Daemon daemon(std::move(listener), options, stop);
  std::optional<HttpServer> metrics;
  if (options.metrics)
    metrics.emplace([&](std::string_view path) { return daemon.page(path); }, *options.metrics);
  if (options.on_ready) options.on_ready(metrics ? std::optional(metrics->port()) : std::nullopt);
  daemon.serve();
}

}  // namespace infill::node
