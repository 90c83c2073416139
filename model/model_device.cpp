#include "model/model_device.hpp"

#include "model/chip/chip.hpp"
#include "packer/elastic.hpp"
#include "runtime/dispatch/naps.hpp"

namespace infill {
namespace {

// Returns the fewest SMs that a green context can have, which is also the size of the groups into
// which the runtime splits a card.
int sm_group(const GpuSpec& gpu) {
  if (gpu.capability.major >= 9) return 8;
  return gpu.capability.major == 8 ? 4 : 2;
}

}  // namespace

// Current cards have 6 stream priorities.
ModelDevice::ModelDevice(const GpuSpec& gpu, const Conditions& conditions)
    : gpu_(gpu),
      hardware_{.sms = gpu.sms, .priorities = 6, .sm_group = sm_group(gpu)},
      conditions_(conditions),
      chip_(std::make_unique<Chip>(gpu, conditions)) {}

ModelDevice::~ModelDevice() = default;

void ModelDevice::bind(TenantId tenant, Lane lane) {
  if (tenant == tenants_.size()) {
    tenants_.emplace_back().noise = Noise(0, tenant);
    streams_.emplace_back();
  }
  tenants_[tenant].stream = lane.shared ? 0 : tenant + 1;
  streams_[tenants_[tenant].stream].priority = lane.priority;
}

void ModelDevice::move_lane(TenantId tenant, SmSpan sms) noexcept {
  tenants_[tenant].lane = sms;
  if (on_lane_moved) on_lane_moved(tenant, sms);
}

// Charges the host for the calls that `CudaTenant::launch` makes, in their order.
std::exception_ptr ModelDevice::launch(TenantId tenant, const Segment& launched) {
  const auto& work = static_cast<const ModelWork&>(*launched.work);
  const std::size_t stream = tenants_[tenant].stream;
  auto& segments = streams_[stream].segments;
  const bool is_scheduled = conditions_.launcher == Launcher::scheduler;
  Duration& host = is_scheduled ? dispatcher_free_at_ : tenants_[tenant].host_free_at;
  host = std::max(now_, host) + (is_scheduled ? costs_.decision : Duration{});
  // A change of lane costs a call that waits for the other lane's event.
  if (!segments.empty() && segments.back().narrow != launched.narrow) host += costs_.event_call;
  if (copies_for(work) && launched.first == 0) host += costs_.copy_call;
  QueuedSegment segment{.tenant = tenant,
                        .work = &work,
                        .step = launched.first,
                        .next = work.first_operation(launched.first),
                        .end = work.first_operation(launched.first + launched.count),
                        .called = host,
                        .narrow = launched.narrow,
                        .grant = launched.grant};
  if (work.is_closure) {
    start_closure(tenant, *work.request,
                  host + (is_scheduled ? costs_.worker_handoff : Duration{}));
  } else {
    segment.is_uncut = launched.is_uncut();
    host += static_cast<std::int64_t>(launched.launches()) * costs_.launch_call;
    if (copies_for(work) && launched.is_last()) host += costs_.copy_call;
    segment.recorded = host;
    host += costs_.event_call;
  }

  last_activity_ = now_;
  segments.push_back(segment);
  if (segments.size() == 1) connect(stream);
  return nullptr;
}

// A graph has fixed addresses, so the runtime copies each request's input in and its output out.
bool ModelDevice::copies_for(const ModelWork& work) const noexcept {
  return conditions_.launcher == Launcher::scheduler && work.replay->mode() == LaunchMode::graph;
}

void ModelDevice::start_closure(TenantId tenant, const Replay::Request& request, Duration at) {
  tenants_[tenant].closure = &request;
  tenants_[tenant].next_issue = 0;
  const Replay::Operation& first = request.operations[0];
  set_timer(at + first.offset - first.locked, Timer::Action::issue, tenant);
}

// Lets the tenant's closure take the locks that a process's threads share, and issue its next
// operation.
void ModelDevice::issue(TenantId id) {
  Tenant& tenant = tenants_[id];
  const std::vector<Replay::Operation>& operations = tenant.closure->operations;
  const Replay::Operation& operation = operations[tenant.next_issue++];
  const bool waits = conditions_.launcher != Launcher::processes;
  const Duration issued = (waits ? std::max(now_, locks_free_at_) : now_) + operation.locked;
  locks_free_at_ = issued;
  tenant.issued_at.push_back(issued);
  Stream& stream = streams_[tenant.stream];
  if (stream.awaits_closure && stream.segments.front().tenant == id) {
    stream.awaits_closure = false;
    schedule_next(tenant.stream);
  }
  if (tenant.next_issue == operations.size()) {
    set_timer(issued + costs_.launch_call, Timer::Action::issued, id);
    return;
  }
  const Replay::Operation& next = operations[tenant.next_issue];
  set_timer(issued + next.offset - operation.offset - next.locked, Timer::Action::issue, id);
}

void ModelDevice::poll(std::vector<DeviceEvent>& events) {
  if (!events_.empty()) last_activity_ = now_;
  events.insert(events.end(), events_.begin(), events_.end());
  events_.clear();
}

// Returns when the host sees that work ended at `end`. The scheduler's thread may be napping.
Duration ModelDevice::noticed_at(Duration end) const noexcept {
  const Duration quiet = end - last_activity_;
  const Duration nap = conditions_.launcher == Launcher::scheduler ? nap_after(quiet) : Duration{};
  return end + costs_.completion_delay + (nap > Duration{} ? nap - (quiet % nap) : Duration{});
}

void ModelDevice::run_until(Duration limit) {
  while (events_.empty() && now_ < limit) {
    ended_.clear();
    now_ = chip_->run_until(timers_.empty() ? limit : std::min(limit, timers_.top().at), ended_);
    for (const std::size_t stream : ended_) end_operation(stream);
    while (!timers_.empty() && timers_.top().at <= now_) {
      const Timer timer = timers_.top();
      timers_.pop();
      fire(timer);
    }
  }
}

void ModelDevice::set_timer(Duration at, Timer::Action action, std::size_t subject) {
  timers_.push({std::max(at, now_), timers_set_++, action, subject});
}

void ModelDevice::fire(const Timer& timer) {
  using enum Timer::Action;
  switch (timer.action) {
    case issue: this->issue(timer.subject); break;
    case start_operation: this->start_operation(timer.subject); break;
    case end_operation: this->end_operation(timer.subject); break;
    case issued: events_.push_back({DeviceEvent::Kind::issued, timer.subject}); break;
    case finished: events_.push_back({DeviceEvent::Kind::finished, timer.subject}); break;
  }
}

// Gives the stream a connection for its first segment, or queues the stream until one is free.
void ModelDevice::connect(std::size_t stream) {
  if (free_connections_ == 0) {
    unconnected_.push_back(stream);
    return;
  }
  --free_connections_;
  schedule_next(stream);
}

void ModelDevice::end_segment(std::size_t stream) {
  Ring<QueuedSegment>& segments = streams_[stream].segments;
  const QueuedSegment ended = segments.pop_front();
  const bool changes_lane = !segments.empty() && segments.front().narrow != ended.narrow;
  Duration end = now_;
  if (copies_for(*ended.work) && ended.end == ended.work->request->operations.size())
    end += costs_.stream_gap + costs_.copy_time;
  streams_[stream].free_at = end + (changes_lane ? costs_.lane_gap : costs_.stream_gap);
  // The event that marks the end must reach the device first.
  end = std::max(end, ended.recorded + costs_.launch_latency);
  set_timer(noticed_at(end), Timer::Action::finished, ended.tenant);
  ++free_connections_;
  if (!unconnected_.empty()) connect(unconnected_.pop_front());
  if (!segments.empty()) connect(stream);
}

// The next operation starts once the stream is free and the host's call has reached the device.
void ModelDevice::schedule_next(std::size_t stream) {
  Stream& state = streams_[stream];
  const QueuedSegment& segment = state.segments.front();
  Duration issued = segment.called;
  if (segment.work->is_closure) {
    Ring<Duration>& issued_at = tenants_[segment.tenant].issued_at;
    state.awaits_closure = issued_at.empty();
    if (state.awaits_closure) return;
    issued = issued_at.pop_front();
  }
  if (copies_for(*segment.work) && segment.next == 0) {
    state.free_at = std::max(state.free_at, issued - costs_.copy_call + costs_.launch_latency) +
                    costs_.copy_time + costs_.stream_gap;
  }
  set_timer(std::max(state.free_at, issued + costs_.launch_latency), Timer::Action::start_operation,
            stream);
}

// Returns the timing of the segment's current kernel, shrunk if the packer limited its room.
const BlockTiming& ModelDevice::timing_of(const QueuedSegment& segment) {
  const Replay& replay = *segment.work->replay;
  const std::uint32_t index = segment.work->request->operations[segment.next].kernel;
  const BlockTiming& timing = replay.timing(index, conditions_.guessed_kernels_wait);
  if (!segment.grant.shrinks() || !replay.is_elastic(index)) return timing;
  const KernelProfile& kernel = replay.profile().kernels[index];
  const int sms = segment.narrow ? tenants_[segment.tenant].lane.count : gpu_.sms;
  const Footprint launch =
      elastic_footprint(elastic_shape_of(kernel.footprint), segment.grant, sms, gpu_);
  const auto [kept, is_new] = shrunk_.try_emplace({&timing, launch, sms});
  if (is_new) kept->second = shrunk_timing(kernel, timing, launch, sms, gpu_);
  return kept->second;
}

// Returns the timing of a launch that has only some of a kernel's blocks, each as slow as before.
const BlockTiming& ModelDevice::range_timing(const BlockTiming& whole, std::int64_t blocks) {
  BlockTiming& range = ranges_.try_emplace({&whole, blocks}, whole).first->second;
  range.blocks = blocks;
  return range;
}

// Returns the true time of the segment's current kernel over the time that its curve predicts.
double ModelDevice::curve_error(const QueuedSegment& segment, const BlockTiming& timing) const {
  if (timing.curve_id == 0 || (!segment.narrow && !segment.grant.shrinks())) return 1;
  const int sms = segment.narrow ? tenants_[segment.tenant].lane.count : gpu_.sms;
  // On half of the card, a kernel takes from 1 to 2 times as long. The error may not take it out of
  // such a span. It is clamped equally in both directions, so that it stays 0 on average.
  const double slowdown = std::log(timing.kernel_time(sms) * timing.correction_on(sms));
  const double in_proportion = std::log(gpu_.sms / (sms * double{segment.grant.room}));
  const double most = std::min(std::abs(slowdown), std::abs(in_proportion - slowdown));
  const double error = conditions_.curve_noise * Noise(seed_, timing.curve_id).draw();
  return std::exp(std::clamp(error, -most, most));
}

void ModelDevice::start_operation(std::size_t stream) {
  QueuedSegment& segment = streams_[stream].segments.front();
  const Replay::Operation& operation = segment.work->request->operations[segment.next];
  segment.released = now_;
  if (operation.kind == StepKind::kernel) {
    const BlockTiming& whole = timing_of(segment);
    // A range has fewer blocks. If it is shrunk, it has the same blocks, and each does less work.
    const bool is_shrunk = segment.grant.shrinks();
    const BlockTiming& timing =
        operation.blocks && !is_shrunk ? range_timing(whole, *operation.blocks) : whole;
    Micros alone = operation.duration;
    if (operation.blocks && is_shrunk) {
      const Dim3& grid = segment.work->replay->profile().kernels[operation.kernel].footprint.grid;
      alone *= static_cast<double>(*operation.blocks) / static_cast<double>(grid.count());
    }
    Tenant& tenant = tenants_[segment.tenant];
    const double noise = 1 + (conditions_.time_noise * tenant.noise.draw());
    chip_->release({.timing = &timing,
                    .alone = std::chrono::round<Duration>(alone * noise),
                    .priority = streams_[stream].priority,
                    .tag = stream,
                    .context = segment.narrow ? segment.tenant + 1 : 0,
                    .lane = tenant.lane,
                    .curve_error = curve_error(segment, whole)});
    return;
  }
  Duration end = now_ + operation.duration;
  if (operation.kind == StepKind::upload || operation.kind == StepKind::download) {
    Duration& engine = engine_free_at_[operation.kind == StepKind::upload ? 0 : 1];
    end = engine = std::max(engine, now_) + operation.duration;  // Copies ignore priority.
  }
  set_timer(end, Timer::Action::end_operation, stream);
}

// A long window has millions of kernels, so those within a thousandth of it share an entry.
void ModelDevice::record_use(const SmUse& use) {
  std::optional<std::size_t>& last = tenants_[use.tenant].last_watched;
  if (last && use.time.end - watched_[*last].time.start < (window_.end - window_.start) / 1000) {
    watched_[*last].time.end = use.time.end;
    watched_[*last].needed += use.needed;
    return;
  }
  last = watched_.size();
  watched_.push_back(use);
}

void ModelDevice::end_operation(std::size_t stream) {
  Stream& state = streams_[stream];
  QueuedSegment& segment = state.segments.front();
  const Replay::Operation& operation = segment.work->request->operations[segment.next];
  if (segment.released < window_.end && now_ > window_.start) {
    record_use({segment.tenant, {segment.released, now_}, operation.needed});
  }
  state.free_at = now_ + operation.gap_after;
  if (!segment.work->is_closure && !segment.is_uncut &&
      segment.next + 1 == segment.work->first_operation(segment.step + 1)) {
    ++segment.step;
    // The next operation is a separate launch, which costs a host call and a gap on the stream.
    state.free_at = std::max(state.free_at, now_ + costs_.stream_gap);
    segment.called += costs_.launch_call;
  }
  if (++segment.next == segment.end) return end_segment(stream);
  schedule_next(stream);
}

}  // namespace infill
