// Implements the test driver's streams and events, and the order in which their work completes.

#include <algorithm>

#include "test/driver/state.hpp"

namespace infill::test_driver {
namespace {

Clock::duration duration_of(const Operation& operation) {
  if (!operation.launch) return {};
  const Clock::duration own = operation.launch->kernel.duration;
  return own > Clock::duration{} ? own : state().kernel_time;
}

// Returns when the stream's next operation ends, or nullopt if the stream is empty or blocked.
std::optional<Clock::time_point> next_end(const Stream& stream) {
  if (stream.queue.empty()) return std::nullopt;
  const Operation& next = stream.queue.front();
  if (next.launch && state().held.contains(next.launch->kernel.name)) return std::nullopt;
  const Mark start = next.waits_for ? *next.waits_for : next.earliest;
  if (!start) return std::nullopt;
  return std::max(*start, stream.free_at) + duration_of(next);
}

bool can_advance(const Stream& stream, Clock::time_point now) {
  const auto end = next_end(stream);
  return end && *end <= now;
}

void run(Operation& operation, Clock::time_point end) {
  State& s = state();
  if (operation.run) operation.run();
  if (operation.reaches) *operation.reaches = end;
  if (!operation.launch) return;
  const auto fault = s.faults.find(operation.launch->kernel.name);
  if (fault != s.faults.end()) s.sticky = fault->second;
  const Clock::duration duration = duration_of(operation);
  if (s.sticky == CUDA_SUCCESS) run_kernel(operation, end - duration, duration);
  if (s.sticky == CUDA_SUCCESS) return;
  for (auto& [handle, stream] : s.streams) stream.queue.clear();
}

bool run_one() {
  State& s = state();
  const Clock::time_point now = s.is_timed ? Clock::now() : Clock::time_point::max();
  std::vector<Stream*> ready;
  for (auto& [handle, stream] : s.streams) {
    if (can_advance(stream, now)) ready.push_back(&stream);
  }
  if (ready.empty()) return false;
  Stream& stream = *ready[s.random() % ready.size()];
  // Run more operations from a long queue, so that a caller who only polls does not wait minutes.
  for (std::size_t left = 1 + (stream.queue.size() / 64); left > 0; --left) {
    const auto end = next_end(stream);
    if (!end || *end > now) break;
    stream.free_at = *end;
    Operation operation = std::move(stream.queue.front());
    stream.queue.pop_front();
    run(operation, *end);
  }
  if (stream.is_destroyed && stream.queue.empty())
    std::erase_if(s.streams, [&](const auto& entry) { return &entry.second == &stream; });
  return true;
}

// Releases the lock until some stream's next operation is due, or a held kernel is released.
void wait_for_progress() {
  using namespace std::chrono_literals;
  // The wait is bounded, since another thread may enqueue the work that this one is waiting for.
  Clock::time_point due = Clock::now() + 10ms;
  for (const auto& [handle, stream] : state().streams) {
    due = std::min(due, next_end(stream).value_or(due));
  }
  // A sleep overshoots by about this much, so the last stretch is spent spinning.
  if (due - Clock::now() > 200us) {
    released().wait_until(state_mutex(), due - 200us);
    return;
  }
  state_mutex().unlock();
  while (Clock::now() < due) {
  }
  state_mutex().lock();
}

void count_call_on(CUcontext context) {
  const Context& target = state().contexts.at(context);
  if (!target.is_green) return;
  ++state().counts.green_calls;
  require(!target.is_in_launch, CUDA_ERROR_INVALID_VALUE, "calls on a green context overlap");
}

Event& find_event(CUevent handle) {
  Event& event = find(state().events, handle)->second;
  count_call_on(event.context);
  return event;
}

// Answers a poll. Work advances only when a caller polls or waits. A poll runs the timed work that
// is due; untimed work advances only on some polls, chosen at random.
template <class Done>
CUresult query(const char* function, Done done) {
  bool is_done = false;
  const CUresult result = call(function, Needs::context, [&] {
    require_no_capture();
    while (state().is_timed && !done() && run_one()) {
    }
    if (!done() && state().random() % 2 == 0) run_one();
    is_done = done();
  });
  return result == CUDA_SUCCESS && !is_done ? CUDA_ERROR_NOT_READY : result;
}

bool is_default(CUstream stream) {
  return stream == nullptr || stream == CU_STREAM_LEGACY || stream == CU_STREAM_PER_THREAD;
}

bool is_unused_default(CUstream stream) {
  return is_default(stream) && !state().default_streams.contains(current_device());
}

// Returns whether the stream is empty. Asking this of a stream that is being captured invalidates
// the capture, in any capture mode.
bool is_drained(CUstream handle) {
  const Stream& stream = find_stream(handle);
  if (stream.capture) stream.capture->ruined = true;
  require(!stream.capture, CUDA_ERROR_STREAM_CAPTURE_UNSUPPORTED, nullptr);
  return stream.queue.empty();
}

CUstream new_stream(CUcontext context, unsigned flags, int priority) {
  require(flags == CU_STREAM_NON_BLOCKING || is_lenient(), CUDA_ERROR_INVALID_VALUE,
          "a blocking stream waits for the legacy stream");
  require(priority <= 0 && priority >= greatest_priority, CUDA_ERROR_INVALID_VALUE,
          "the priority would be clamped");
  auto* const stream = state().new_handle<CUstream>();
  state().streams[stream] = {.context = context, .priority = priority};
  return stream;
}

}  // namespace

Stream& find_stream(CUstream stream) {
  if (is_lenient() && is_unused_default(stream))
    state().default_streams[current_device()] = new_stream(current_context(), 0, 0);
  require(!is_unused_default(stream), CUDA_ERROR_INVALID_HANDLE, "work on the legacy stream");
  if (is_default(stream)) stream = state().default_streams.at(current_device());
  Stream& found = find(state().streams, stream)->second;
  require(!found.is_destroyed, CUDA_ERROR_INVALID_HANDLE, "an unknown or destroyed handle");
  require(state().contexts.at(found.context).device == current_device(), CUDA_ERROR_INVALID_HANDLE,
          "a stream of another device");
  count_call_on(found.context);
  return found;
}

void enqueue(CUstream stream, Operation operation) {
  Stream& target = find_stream(stream);
  if (target.capture) return capture_node(target, std::move(operation));
  if (state().is_instant) return run(operation, {});
  const Clock::duration latency = operation.launch ? state().launch_latency : Clock::duration{};
  state().is_timed |= latency + duration_of(operation) > Clock::duration{};
  // A kernel's latency counts from its launch call, which all the kernels of a graph share.
  operation.earliest =
      latency + (operation.launch
                     ? Clock::time_point(std::chrono::nanoseconds(operation.launch->launched_ns))
                     : Clock::now());
  static const auto launches_kept = static_cast<std::size_t>(setting("TEST_DRIVER_LOG", 100'000));
  if (operation.launch && state().launches.size() < launches_kept) {
    state().launches.push_back(*operation.launch);
  } else if (operation.launch) {
    state().has_dropped_launches = true;
  }
  target.queue.push_back(std::move(operation));
}

void run_until(const std::function<bool()>& done) {
  while (state().sticky == CUDA_SUCCESS && !done()) {
    if (!run_one()) wait_for_progress();
  }
}

void run_all() {
  ++state().counts.device_waits;
  run_until([] {
    return std::ranges::all_of(state().streams,
                               [](auto& entry) { return entry.second.queue.empty(); });
  });
}

}  // namespace infill::test_driver

using namespace infill::test_driver;

CUresult cuStreamCreateWithPriority(CUstream* stream, unsigned flags, int priority) {
  return call("cuStreamCreateWithPriority", Needs::context,
              [&] { *stream = new_stream(current_context(), flags, priority); });
}

CUresult cuGreenCtxStreamCreate(CUstream* stream, CUgreenCtx green, unsigned flags, int priority) {
  return call("cuGreenCtxStreamCreate", Needs::init, [&] {
    *stream = new_stream(find(state().contexts, reinterpret_cast<CUcontext>(green))->first, flags,
                         priority);
  });
}

CUresult cuStreamDestroy(CUstream stream) {
  return call("cuStreamDestroy", Needs::teardown, [&] {
    // Waits and recordings touch no memory, so a stream may be destroyed before it reaches them.
    const bool is_idle =
        is_lenient() || std::ranges::all_of(find_stream(stream).queue, [](const Operation& next) {
          return next.waits_for || next.reaches;
        });
    // Events that were recorded there must still complete, so the stream stays until they have.
    Stream& destroyed = find_stream(stream);
    if (is_idle && !destroyed.queue.empty()) {
      destroyed.is_destroyed = true;
      return;
    }
    state().streams.erase(stream);
    require(is_idle, CUDA_SUCCESS, "its work was never seen to end");
  });
}

CUresult cuStreamGetCtx(CUstream stream, CUcontext* context) {
  return call("cuStreamGetCtx", Needs::context, [&] { *context = find_stream(stream).context; });
}

CUresult cuStreamGetPriority(CUstream stream, int* priority) {
  return call("cuStreamGetPriority", Needs::context,
              [&] { *priority = find_stream(stream).priority; });
}

CUresult cuStreamSetAttribute(CUstream stream, CUstreamAttrID id, const CUstreamAttrValue* value) {
  return call("cuStreamSetAttribute", Needs::context, [&] {
    require(id == CU_STREAM_ATTRIBUTE_PRIORITY, CUDA_ERROR_NOT_SUPPORTED, nullptr);
    require(value->priority <= 0 && value->priority >= greatest_priority, CUDA_ERROR_INVALID_VALUE,
            "the priority would be clamped");
    find_stream(stream).priority = value->priority;
  });
}

CUresult cuStreamIsCapturing(CUstream stream, CUstreamCaptureStatus* status) {
  if (!is_default(stream)) {
    return cuStreamGetCaptureInfo(stream, status, nullptr, nullptr, nullptr, nullptr, nullptr);
  }
  return call("cuStreamIsCapturing", Needs::context,
              [&] { *status = CU_STREAM_CAPTURE_STATUS_NONE; });
}

CUresult cuStreamQuery(CUstream stream) {
  return query("cuStreamQuery", [&] { return is_unused_default(stream) || is_drained(stream); });
}

CUresult cuStreamSynchronize(CUstream stream) {
  return call("cuStreamSynchronize", Needs::teardown, [&] {
    require_no_capture();
    ++state().counts.stream_waits;
    note_wait("cuStreamSynchronize");
    run_until([&] { return is_drained(stream); });
  });
}

CUresult cuStreamWaitEvent(CUstream handle, CUevent event_handle, unsigned /*flags*/) {
  return call("cuStreamWaitEvent", Needs::context, [&] {
    Stream& stream = find_stream(handle);
    const Event& event = find_event(event_handle);
    note_wait("cuStreamWaitEvent");
    const std::shared_ptr<Capture> capture = event.capture.lock();
    require(!stream.capture || stream.capture == capture, CUDA_ERROR_STREAM_CAPTURE_ISOLATION,
            "a capture waits for work outside it");
    if (!capture) return enqueue(handle, {.waits_for = event.reached});
    stream.capture = capture;
    stream.tips.insert(event.tips.begin(), event.tips.end());
  });
}

CUresult cuEventCreate(CUevent* event, unsigned flags) {
  return call("cuEventCreate", Needs::context, [&] {
    require((flags & CU_EVENT_DISABLE_TIMING) != 0 || is_lenient(), CUDA_ERROR_INVALID_VALUE,
            "a timed event slows every record");
    state().events[*event = state().new_handle<CUevent>()] = {current_context()};
  });
}

CUresult cuEventDestroy(CUevent event) {
  return call("cuEventDestroy", Needs::teardown,
              [&] { state().events.erase(find(state().events, event)); });
}

CUresult cuEventRecord(CUevent event_handle, CUstream handle) {
  return call("cuEventRecord", Needs::context, [&] {
    const Stream& stream = find_stream(handle);
    Event& event = find_event(event_handle);
    require(stream.context == event.context, CUDA_ERROR_INVALID_HANDLE,
            "the event is of another context than the stream");
    event = {event.context, std::make_shared<Mark>(), stream.capture, stream.tips};
    if (!stream.capture) enqueue(handle, {.reaches = event.reached});
  });
}

CUresult cuEventQuery(CUevent event) {
  return query("cuEventQuery", [&] {
    const std::shared_ptr<Mark>& reached = find_event(event).reached;
    require(reached != nullptr, CUDA_SUCCESS, "it was never recorded, so it always looks done");
    return reached->has_value();
  });
}

CUresult cuEventSynchronize(CUevent event) {
  return call("cuEventSynchronize", Needs::context, [&] {
    require_no_capture();
    const std::shared_ptr<const Mark> reached = find_event(event).reached;
    note_wait("cuEventSynchronize");
    run_until([&] { return !reached || reached->has_value(); });
  });
}

CUresult cuEventElapsedTime(float* milliseconds, CUevent start, CUevent end) {
  return call("cuEventElapsedTime", Needs::context, [&] {
    const auto time_of = [](CUevent event) {
      const std::shared_ptr<const Mark> reached = find_event(event).reached;
      if (!reached || !*reached) throw Refusal{CUDA_ERROR_NOT_READY};
      return **reached;
    };
    *milliseconds = std::chrono::duration<float, std::milli>(time_of(end) - time_of(start)).count();
  });
}
