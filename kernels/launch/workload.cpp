#include "kernels/launch/workload.hpp"

#include <fmt/format.h>

#include "base/process/shared_library.hpp"
#include "base/text.hpp"
#include "runtime/cuda/context.hpp"
#include "runtime/sweep/stopwatch.hpp"

extern "C" const char infill_module_fatbin[];  // NOLINT(modernize-avoid-c-arrays)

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

// Puts a workload's data on the card, and fills in the `Workload`.
class Workload::Loader final : public Builder {
 public:
  Loader(Workload& workload, std::optional<Samples> samples)
      : to_(workload), samples_(std::move(samples)) {}

  void launch(const KernelLaunch& kernel, const std::optional<Estimate>& /*estimate*/) override {
    const ResolvedKernel resolved = resolve(functions_, kernel, gpu_);
    if (to_.form_ == Outline::Form::kernels) to_.kernels_.push_back(resolved.launch);
    to_.steps_.emplace_back(
        [resolved](Stream stream) { resolved.enqueue(resolved.key.footprint, stream); });
  }

  void call(Closure enqueue, const Geometry& /*geometry*/,
            const std::optional<Estimate>& /*estimate*/) override {
    if (!enqueue) throw InputError("its `call` was given an empty function");
    to_.steps_.emplace_back([enqueue = std::move(enqueue), name = to_.name_](Stream stream) {
      try {
        enqueue(stream);
      } catch (const CudaError&) {
        throw;
      } catch (const std::exception& error) {
        throw Error(fmt::format("a call of {} failed: {}", name, printable(error.what())));
      }
    });
  }

  void capture() override {}

  void load(const Recipe& recipe) {
    try {
      recipe.build(*this, recipe.size);
    } catch (const NoGpuError&) {
      throw;
    } catch (const CudaError& error) {
      throw CudaError(error.code(), fmt::format("loading {}: {}", to_.name_, error.what()));
    } catch (const std::exception& error) {
      throw InputError("its `build` failed: " + printable(error.what(), 400));
    }
    if (output_bytes_ != check_bytes_) {
      throw InputError(
          fmt::format("its output has {} bytes, and its check gives {}. Make them agree",
                      output_bytes_, check_bytes_));
    }
  }

  Closure thrust(ThrustAlgorithm algorithm, std::uint32_t* out, const std::uint32_t* in,
                 int count) override {
    to_.has_output_ = !driver().is_test_driver;
    const std::size_t bytes = thrust_scratch_bytes(static_cast<std::size_t>(count));
    return [=, space = scratch<char>(bytes), run = load_thrust()](Stream stream) {
      if (const char* const error = run(algorithm, out, in, count, space, bytes, stream))
        throw Error(std::string("the Thrust pipeline failed: ") + error);
    };
  }

  Closure product(float* out, const float* square, const float* in, int width, int batch) override {
    return [=, &gemm = to_.gemm_ ? *to_.gemm_ : to_.gemm_.emplace()](Stream stream) {
      gemm.multiply(stream, out, square, in, width, batch);
    };
  }

 private:
  [[nodiscard]] bool has_data() const override { return true; }

  Function function(const char* name) override {
    if (to_.module_.get() == nullptr)
      to_.module_ = load_module(static_cast<const void*>(infill_module_fatbin));
    return get_function(to_.module_, name);
  }

  const void* add_input(std::span<const std::byte> bytes,
                        std::shared_ptr<const void> owner) override {
    inputs_.push_back(std::move(owner));
    void* const buffer = add_buffer(bytes.size(), false);
    if (buffer == nullptr) return nullptr;
    INFILL_CU(cuMemcpyHtoDAsync, to_.buffers_.back().get(), bytes.data(), bytes.size(),
              to_.stream_.get());
    INFILL_CU(cuStreamSynchronize, to_.stream_.get());
    return buffer;
  }

  void* add_buffer(std::size_t bytes, bool is_output) override {
    if (bytes == 0) return nullptr;
    const std::size_t words = ceil_div(bytes, sizeof(std::uint32_t));
    const OwnedMemory& memory = to_.buffers_.emplace_back(allocate(words * sizeof(std::uint32_t)));
    if (is_output) {
      to_.output_ = memory.get();
      to_.downloaded_.resize(words);
      output_bytes_ = bytes;
    }
    return pointer_to<void>(memory);
  }

  void set_check(const std::function<std::vector<std::byte>()>& solve, double tolerance) override {
    if (samples_) {
      check_bytes_ = samples_->size * sizeof(std::uint32_t);
      to_.expected_ = *samples_;
    } else {
      const std::vector<std::byte> answer = solve();
      check_bytes_ = answer.size();
      to_.expected_ = Answer{words_of(answer), tolerance};
    }
  }

  Workload& to_;
  std::optional<Samples> samples_;
  GpuSpec gpu_ = current_gpu();
  FunctionTable functions_;
  std::size_t output_bytes_ = 0;
  std::size_t check_bytes_ = 0;
  std::vector<std::shared_ptr<const void>> inputs_;  // The host's copies, which the check reads.
};

Workload::Workload(const Recipe& recipe)
    : name_(printable(recipe.name)),
      form_(recipe.outline().form),
      has_output_(recipe.library.empty() || !driver().is_test_driver),
      kernels_of_(recipe.library.empty() ? "Thrust's" : name_ + "'s"),
      stream_(make_stream()) {
  Loader(*this, recipe.library.empty() ? builtin_samples(recipe.name) : std::nullopt).load(recipe);
  if (form_ == Outline::Form::graph) {
    // Run once before the capture, so that libraries have chosen and loaded their kernels.
    enqueue(stream_.get());
    INFILL_CU(cuStreamSynchronize, stream_.get());
    graph_ = instantiate(capture_graph(stream_.get(), [&] { enqueue(stream_.get()); }).get());
  }
  clear_output();
}

Ticket Workload::submit(Tenant& tenant) const {
  if (form_ == Outline::Form::kernels) return tenant.submit(kernels_);
  return tenant.submit([this](Stream stream) { enqueue(stream); });
}

std::function<Ticket()> Workload::serve(Tenant tenant) const {
  if (form_ != Outline::Form::graph) return [this, tenant]() mutable { return submit(tenant); };
  const Graph graph = tenant.capture([this](Stream stream) { enqueue(stream); });
  tenant.warm_up(graph);
  return [tenant, graph]() mutable { return tenant.submit(graph); };
}

void Workload::launch(CUstream stream) const {
  // The driver refuses to launch a graph on a stream that is capturing.
  if (form_ != Outline::Form::graph || is_capturing(stream)) return enqueue(stream);
  INFILL_CU(cuGraphLaunch, graph_.get(), stream);
}

void Workload::enqueue(CUstream stream) const {
  for (const Closure& step : steps_) step(stream);
}

void Workload::clear_output() const {
  INFILL_CU(cuMemsetD8Async, output_, 0xFF, std::span(downloaded_).size_bytes(), stream_.get());
  INFILL_CU(cuStreamSynchronize, stream_.get());
}

const Words& Workload::output() const {
  if (!has_output_) {
    throw Error(kernels_of_ +
                " kernels compute nothing on the test driver, so they cannot be checked");
  }
  INFILL_CU(cuMemcpyDtoHAsync, downloaded_.data(), output_, std::span(downloaded_).size_bytes(),
            stream_.get());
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
    throw Error(
        fmt::format("alone, {} of {}'s output values differ from the CPU reference", wrong, name_));
  }
  expected_ = Answer{downloaded_};
}

Duration time_alone(const Workload& workload, CUstream stream) {
  return time_back_to_back(stream, [&] { workload.launch(stream); });
}

}  // namespace infill::kernels
