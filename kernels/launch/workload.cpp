#include "kernels/launch/workload.hpp"

#include <fmt/format.h>

#include "base/process/shared_library.hpp"
#include "kernels/launch/stopwatch.hpp"
#include "profiler/occupancy.hpp"

extern "C" const char infill_workloads_fatbin[];  // NOLINT(modernize-avoid-c-arrays)

namespace infill::kernels {
namespace {

// Loads the Thrust plugin. The plugin contains the real CUDA runtime, which refuses the test
// driver, so the test driver comes with a copy that is linked to a stand-in runtime.
decltype(&infill_thrust_run) load_thrust() {
  const std::string file = driver().is_test_driver
                               ? "libinfill_test_thrust.so"
                               : bundled_library("libinfill_thrust.so").string();
  void* const plugin = dlopen(file.c_str(), RTLD_NOW);
  if (plugin == nullptr) {
    throw NoGpuError("the Thrust plugin did not load: " + loader_error() + ". Run `make build`");
  }
  return find_function<decltype(&infill_thrust_run)>(plugin, "infill_thrust_run");
}

bool is_capturing(CUstream stream) {
  CUstreamCaptureStatus status = CU_STREAM_CAPTURE_STATUS_NONE;
  INFILL_CU(cuStreamGetCaptureInfo, stream, &status, nullptr, nullptr, nullptr, nullptr, nullptr);
  return status != CU_STREAM_CAPTURE_STATUS_NONE;
}

}  // namespace

Workload::Workload(const Builtin& builtin)
    : name_(builtin.name),
      has_output_(!builtin.is_thrust() || !driver().is_test_driver),
      stream_(make_stream()),
      module_(load_module(static_cast<const void*>(infill_workloads_fatbin))) {
  Problem problem = builtin.is_large() ? Problem{make_inputs(builtin)} : make_problem(builtin);
  std::vector<const void*> inputs;
  inputs.reserve(problem.inputs.size());
  for (const Words& input : problem.inputs) {
    inputs.push_back(pointer_to<void>(inputs_.emplace_back(upload(input, stream_.get()))));
  }
  if (builtin.is_large()) {
    downloaded_.resize(expected_.emplace<Samples>(builtin_samples(builtin)).size);
  } else {
    downloaded_.resize(expected_.emplace<Answer>(std::move(problem.answer)).words.size());
  }
  output_ = allocate(std::span(downloaded_).size_bytes());
  if (builtin.is_plain()) prepare_plain(builtin);
  if (builtin.is_thrust()) prepare_thrust(builtin);
  if (builtin.kind == Builtin::Kind::mlp) prepare_perceptron(builtin);
  for (const ElasticKernel& kernel : elastic_request(builtin, pointer_to<void>(output_), inputs)) {
    kernels_.push_back(launch_of(kernel));
  }
  clear_output();
}

KernelLaunch Workload::launch_of(const ElasticKernel& kernel) const {
  return std::visit(
      [&](const auto& one) {
        return KernelLaunch::elastic(get_function(module_, one.name), {one.items(), block_threads},
                                     one, ItemRange{0, one.items()});
      },
      kernel);
}

void Workload::prepare_plain(const Builtin& builtin) {
  const Geometry geometry{.grid = {static_cast<unsigned>(builtin.size)}, .block = {block_threads}};
  const std::size_t slice = builtin.values_per_launch() * sizeof(float);
  CUdeviceptr in = inputs_[0].get();
  if (builtin.kind == Builtin::Kind::heat) {
    // Each launch carries on from the one before, so the result also shows that they ran in order.
    scratch_ = allocate(slice);
    CUfunction heat = get_function(module_, "infill_heat");
    for (int left = builtin.launches; left > 0; --left) {
      const CUdeviceptr next = (left % 2 == 1 ? output_ : scratch_).get();
      kernels_.emplace_back(heat, geometry, next, std::exchange(in, next), builtin.steps);
    }
    return;
  }
  const bool is_triad = builtin.kind == Builtin::Kind::triad;
  CUfunction kernel = get_function(module_, is_triad ? "infill_triad" : "infill_quadratic");
  for (std::size_t at = 0; std::ssize(kernels_) < builtin.launches; at += slice) {
    if (is_triad) {
      kernels_.emplace_back(kernel, geometry, output_.get() + at, in + at, inputs_[1].get() + at);
    } else {
      kernels_.emplace_back(kernel, geometry, output_.get() + at, in + at, builtin.steps);
    }
  }
}

void Workload::prepare_thrust(const Builtin& builtin) {
  const std::size_t bytes = thrust_scratch_bytes(static_cast<std::size_t>(builtin.size));
  scratch_ = allocate(bytes);
  closure_ = [this, builtin, bytes, run = load_thrust()](Stream stream) {
    if (const char* const error = run(thrust_algorithm(builtin), pointer_to<std::uint32_t>(output_),
                                      pointer_to<std::uint32_t>(inputs_[0]), builtin.size,
                                      pointer_to<char>(scratch_), bytes, stream)) {
      throw Error(std::string("the Thrust pipeline failed: ") + error);
    }
  };
}

void Workload::prepare_perceptron(const Builtin& builtin) {
  const int batch = builtin.size;
  const int width = 4 * batch;
  scratch_ = allocate(std::span(downloaded_).size_bytes());
  // Holds each layer's output buffer and its ReLU launch.
  std::vector<std::pair<float*, KernelLaunch>> relus;
  for (int left = builtin.launches; left > 0; --left) {
    auto* const out = pointer_to<float>(left % 2 == 1 ? output_ : scratch_);
    relus.emplace_back(out, launch_of(Relu{out, width * batch}));
  }
  closure_ = [this, &gemm = gemm_.emplace(), relus, width, batch](Stream stream) {
    const float* weights = pointer_to<float>(inputs_[0]);
    const float* in = pointer_to<float>(inputs_[1]);
    for (const auto& [out, relu] : relus) {
      gemm.multiply(stream, out, weights, std::exchange(in, out), width, batch);
      launch_kernel(relu, textbook_geometry(relu), stream);
      weights += std::ptrdiff_t{width} * width;
    }
  };
  // Run once before the capture, so that cuBLAS has chosen and loaded its kernels.
  closure_(stream_.get());
  INFILL_CU(cuStreamSynchronize, stream_.get());
  graph_ = instantiate(capture_graph(stream_.get(), [&] { closure_(stream_.get()); }).get());
}

Ticket Workload::submit(Tenant& tenant) const {
  return closure_ ? tenant.submit(closure_) : tenant.submit(kernels_);
}

std::function<Ticket()> Workload::serve(Tenant tenant) const {
  if (!gemm_) return [this, tenant]() mutable { return submit(tenant); };
  const Graph graph = tenant.capture(closure_);
  tenant.warm_up(graph);
  return [tenant, graph]() mutable { return tenant.submit(graph); };
}

void Workload::launch(CUstream stream) const {
  // The driver refuses to launch a graph on a stream that is capturing.
  if (!gemm_ || is_capturing(stream)) return enqueue(stream);
  INFILL_CU(cuGraphLaunch, graph_.get(), stream);
}

void Workload::enqueue(CUstream stream) const {
  if (closure_) closure_(stream);
  for (const KernelLaunch& kernel : kernels_)
    launch_kernel(kernel, textbook_geometry(kernel), stream);
}

void Workload::clear_output() const {
  INFILL_CU(cuMemsetD8Async, output_.get(), 0xFF, std::span(downloaded_).size_bytes(),
            stream_.get());
  INFILL_CU(cuStreamSynchronize, stream_.get());
}

const Words& Workload::output() const {
  if (!has_output_) {
    throw Error("Thrust's kernels compute nothing on the test driver, so they cannot be checked");
  }
  INFILL_CU(cuMemcpyDtoHAsync, downloaded_.data(), output_.get(),
            std::span(downloaded_).size_bytes(), stream_.get());
  INFILL_CU(cuStreamSynchronize, stream_.get());
  return downloaded_;
}

std::size_t Workload::wrong_values() const {
  const Words& actual = output();
  return std::visit([&](const auto& expected) { return expected.count_wrong(actual); }, expected_);
}

void Workload::adopt_run_alone() {
  clear_output();
  launch(stream_.get());
  if (const std::size_t wrong = wrong_values(); wrong > 0) {
    throw Error(fmt::format("alone, {} of builtin:{}'s output values differ from the CPU reference",
                            wrong, name_));
  }
  expected_ = Answer{downloaded_};
}

Geometry textbook_geometry(const KernelLaunch& kernel) noexcept {
  const std::optional<Extent>& extent = kernel.extent();
  if (!extent) return kernel.geometry();
  return {{static_cast<std::uint32_t>(ceil_div<std::int64_t>(extent->items, extent->max_threads))},
          {extent->max_threads}};
}

Duration time_alone(const Workload& workload, CUstream stream) {
  return time_back_to_back(stream, [&] { workload.launch(stream); });
}

}  // namespace infill::kernels
