#include "model/model_device.hpp"

#include "model/chip/chip.hpp"
#include "packer/elastic.hpp"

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
      costs_(conditions.costs),
      has_one_launcher_(conditions.has_one_launcher),
      chip_(std::make_unique<Chip>(gpu, conditions.interference)) {}

ModelDevice::~ModelDevice() = default;

void ModelDevice::bind(TenantId tenant, Lane lane) {
  if (tenant == stream_of_.size()) {
    stream_of_.emplace_back();
    streams_.emplace_back();
    lanes_.emplace_back();
  }
  stream_of_[tenant] = lane.shared ? 0 : tenant + 1;
  streams_[stream_of_[tenant]].priority = lane.priority;
}

std::exception_ptr ModelDevice::launch(TenantId tenant, const Segment& launched) {
  const auto& request = static_cast<const ModelWork&>(*launched.work);
  const std::size_t stream = stream_of_[tenant];
  auto& segments = streams_[stream].segments;
  Duration& host_free_at = streams_[has_one_launcher_ ? 0 : stream].host_free_at;
  QueuedSegment segment{.tenant = tenant,
                        .work = &request,
                        .next = launched.first,
                        .end = launched.first + launched.count,
                        .called = std::max(now_, host_free_at),
                        .narrow = launched.narrow,
                        .room = launched.room};
  if (!segments.empty() && segments.back().narrow != segment.narrow) {
    // A change of lane costs a call that waits for the other lane's event.
    segment.called += costs_.launch_call;
  }
  if (request.is_closure) {
    segment.end = request.operations.size();
    segment.called += costs_.worker_handoff;
    set_timer(segment.called + request.operations.back().offset + costs_.launch_call,
              Timer::Action::issued, tenant);
  } else {
    segment.is_uncut = launched.is_uncut();
    host_free_at =
        segment.called + static_cast<std::int64_t>(launched.launches()) * costs_.launch_call;
  }

  segments.push_back(segment);
  if (segments.size() == 1) connect(stream);
  return nullptr;
}

void ModelDevice::poll(std::vector<DeviceEvent>& events) {
  events.insert(events.end(), events_.begin(), events_.end());
  events_.clear();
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
  streams_[stream].free_at = now_ + (changes_lane ? costs_.lane_gap : costs_.stream_gap);
  set_timer(now_ + costs_.completion_delay, Timer::Action::finished, ended.tenant);
  ++free_connections_;
  if (!unconnected_.empty()) connect(unconnected_.pop_front());
  if (!segments.empty()) connect(stream);
}

// The next operation starts once the stream is free and the host's call has reached the device.
void ModelDevice::schedule_next(std::size_t stream) {
  const QueuedSegment& segment = streams_[stream].segments.front();
  Duration issued = segment.called;
  if (segment.work->mode == LaunchMode::recorded) {
    issued += segment.work->operations[segment.next].offset;
  }
  set_timer(std::max(streams_[stream].free_at, issued + costs_.launch_latency),
            Timer::Action::start_operation, stream);
}

// Returns the timing of the segment's current kernel, shrunk if the packer limited its room.
const BlockTiming& ModelDevice::timing_of(const QueuedSegment& segment) {
  const ModelWork::Operation& operation = segment.work->operations[segment.next];
  if (!operation.elastic || segment.room >= 1) return *operation.timing;
  const Footprint& natural = operation.elastic->footprint;
  const int sms = segment.narrow ? lanes_[segment.tenant].count : gpu_.sms;
  const ElasticShape shape{natural.grid.count() * natural.block.count(),
                           static_cast<std::uint32_t>(natural.block.count()), natural.registers,
                           natural.shared_bytes};
  const Footprint launch = elastic_footprint(shape, segment.room, sms, gpu_);
  const auto [kept, is_new] = shrunk_.try_emplace({operation.timing.get(), launch, sms});
  if (is_new)
    kept->second = shrunk_timing(*operation.elastic, *operation.timing, launch, sms, gpu_);
  return kept->second;
}

void ModelDevice::start_operation(std::size_t stream) {
  QueuedSegment& segment = streams_[stream].segments.front();
  const ModelWork::Operation& operation = segment.work->operations[segment.next];
  segment.released = now_;
  if (operation.kind == StepKind::kernel) {
    chip_->release({&timing_of(segment), operation.duration, streams_[stream].priority, stream,
                    segment.narrow ? segment.tenant + 1 : 0, lanes_[segment.tenant]});
    return;
  }
  Duration end = now_ + operation.duration;
  if (operation.kind == StepKind::upload || operation.kind == StepKind::download) {
    Duration& engine = engine_free_at_[operation.kind == StepKind::upload ? 0 : 1];
    end = engine = std::max(engine, now_) + operation.duration;  // Copies ignore priority.
  }
  set_timer(end, Timer::Action::end_operation, stream);
}

void ModelDevice::end_operation(std::size_t stream) {
  Stream& state = streams_[stream];
  QueuedSegment& segment = state.segments.front();
  const ModelWork::Operation& operation = segment.work->operations[segment.next];
  if (segment.released < window_.end && now_ > window_.start) {
    watched_.push_back({segment.tenant, {segment.released, now_}, operation.needed});
  }
  state.free_at = now_ + operation.gap_after;
  if (!segment.work->is_closure && !segment.is_uncut &&
      !segment.work->steps[segment.next].joins_next) {
    // The next operation is a separate launch, which costs a host call and a gap on the stream.
    state.free_at = std::max(state.free_at, now_ + costs_.stream_gap);
    segment.called += costs_.launch_call;
  }
  if (++segment.next == segment.end) return end_segment(stream);
  schedule_next(stream);
}

}  // namespace infill
