#include "profiler/cupti/spool_session.hpp"

#include <fcntl.h>
#include <sys/uio.h>
#include <unistd.h>

#include <array>
#include <condition_variable>
#include <mutex>

#include "profiler/cupti/decode.hpp"

namespace infill {
namespace {

// A recording is still useful if CUPTI refuses any of these kinds. `Spool::finish` describes the
// devices if CUPTI does not.
constexpr std::array optional_kinds = {CUPTI_ACTIVITY_KIND_DEVICE, CUPTI_ACTIVITY_KIND_MEMCPY2,
                                       CUPTI_ACTIVITY_KIND_MARKER, CUPTI_ACTIVITY_KIND_MEMORY2};
constexpr auto flush_period = std::chrono::milliseconds(100);

}  // namespace

void append_to_spool(const std::string& spool, const std::string& lines) noexcept {
  if (lines.empty()) return;
  // The file is opened each time, because a program may close descriptors that it does not know.
  const int file = ::open(spool.c_str(), O_WRONLY | O_APPEND | O_CLOEXEC);
  if (file < 0) return;
  // The line break in front ends any line that a killed process left unfinished.
  char line_break = '\n';
  const std::array<iovec, 2> parts = {
      {{&line_break, 1}, {const_cast<char*>(lines.data()), lines.size()}}};
  std::ignore = ::writev(file, parts.data(), parts.size());
  ::close(file);
}

SpoolSession::SpoolSession(const std::string& spool)
    : session_([spool](std::span<std::uint8_t> records, std::size_t dropped) {
        append_to_spool(spool,
                        decode_buffer(cupti(), records, static_cast<std::uint32_t>(getpid())) +
                            count_line(SpoolLine::dropped, dropped));
      }) {
  const CuptiApi& api = cupti();
  for (const CUpti_ActivityKind kind : optional_kinds) session_.trace(kind);
  // Waits between streams are left out before CUPTI 12.8, whose shorter records cannot be paired.
  if (api.cuptiActivityEnableAllSyncRecords != nullptr) {
    // Without this call, every poll of an event would make a record.
    api.cuptiActivityEnableAllSyncRecords(0);
    session_.trace(CUPTI_ACTIVITY_KIND_CUDA_EVENT);
    session_.trace(CUPTI_ACTIVITY_KIND_SYNCHRONIZATION);
  }

  // This thread flushes often, so that a killed program loses few records. CUPTI's own periodic
  // flush delivers only full buffers.
  flusher_ = std::jthread([&api](const std::stop_token& stop) {
    std::mutex mutex;
    std::condition_variable_any never;
    std::unique_lock lock(mutex);
    while (!never.wait_for(lock, stop, flush_period, [&] { return stop.stop_requested(); })) {
      api.cuptiActivityFlushAll(0);
    }
  });
}

}  // namespace infill
