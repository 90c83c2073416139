#include "base/process/signals.hpp"

#include <fcntl.h>
#include <semaphore.h>
#include <sys/eventfd.h>
#include <unistd.h>

#include <atomic>
#include <thread>

#include "base/output/temporary_folder.hpp"
#include "base/process/subprocess.hpp"

namespace infill {
namespace {

std::atomic<int> ending_signal{0};
std::atomic<bool> has_forwarded{false};
sem_t signal_arrived;

// Installs the handler and returns the previous action. An ignored signal, as under nohup, stays
// ignored, for this process and for its subprocesses.
struct sigaction handle_signal(int signal, void (*handler)(int, siginfo_t*, void*)) {
  struct sigaction previous{};
  ::sigaction(signal, nullptr, &previous);
  struct sigaction action{};
  action.sa_sigaction = handler;
  action.sa_flags = SA_SIGINFO | SA_RESTART;
  if (previous.sa_handler != SIG_IGN) ::sigaction(signal, &action, nullptr);
  return previous;
}

// A handler may not remove folders, so it wakes a thread that does.
void wake_cleaner(int signal, siginfo_t* /*info*/, void* /*context*/) {
  ending_signal = signal;
  ::sem_post(&signal_arrived);
  // SIGPIPE interrupts a failed write. Returning would report that failure as an error.
  if (signal != SIGPIPE) return;
  while (true) ::pause();
}

void clean_up_and_end() {
  while (::sem_wait(&signal_arrived) != 0) {
  }
  const int signal = ending_signal;
  signal_subprocess(SIGTERM);  // A subprocess may be writing into one of the folders.
  TemporaryFolder::remove_all_for_exit();
  static_cast<void>(std::signal(signal, SIG_DFL));
  static_cast<void>(std::raise(signal));
  ::_exit(128 + signal);  // Process 1 of a container survives its own signal.
}

void forward_signal(int signal, siginfo_t* info, void* /*context*/) {
  has_forwarded = true;
  // A terminal has already sent its signal to the whole process group.
  if (info->si_code != SI_KERNEL) signal_subprocess(signal);
}

}  // namespace

void clean_up_on_signals() {
  ::sem_init(&signal_arrived, 0, 0);
  std::thread(clean_up_and_end).detach();
  for (const int signal : stop_signals) handle_signal(signal, wake_cleaner);
  for (const int signal : {SIGPIPE, SIGALRM, SIGUSR1, SIGUSR2, SIGXCPU})
    handle_signal(signal, wake_cleaner);
  // Unlike SIG_IGN, an empty handler is not passed on to subprocesses.
  handle_signal(SIGXFSZ, [](int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {});
}

int descriptor_for_stop_signals() {
  static const int descriptor = ::eventfd(0, EFD_CLOEXEC | EFD_NONBLOCK);
  for (const int signal : stop_signals) {
    handle_signal(signal, [](int /*signal*/, siginfo_t* /*info*/, void* /*context*/) {
      ::eventfd_write(descriptor, 1);
    });
  }
  return descriptor;
}

void reserve_standard_descriptors() {
  for (const int descriptor : {STDIN_FILENO, STDOUT_FILENO, STDERR_FILENO}) {
    // `open` takes the lowest free descriptor. Standard output is opened for reading, so that a
    // result which cannot be shown is still an error.
    if (::fcntl(descriptor, F_GETFD) < 0)
      ::open("/dev/null", descriptor == STDERR_FILENO ? O_WRONLY : O_RDONLY);
  }
}

SignalForwarding::SignalForwarding() {
  has_forwarded = false;
  for (std::size_t i = 0; i < stop_signals.size(); ++i)
    previous_[i] = handle_signal(stop_signals[i], forward_signal);
}

SignalForwarding::~SignalForwarding() {
  for (std::size_t i = 0; i < stop_signals.size(); ++i)
    ::sigaction(stop_signals[i], &previous_[i], nullptr);
}

bool SignalForwarding::has_seen_signal() noexcept { return has_forwarded; }

}  // namespace infill
