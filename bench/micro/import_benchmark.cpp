// Measures how the time to import a trace grows with its size. The trace holds only launches, which
// cost the most for each byte.

#include <benchmark/benchmark.h>
#include <fmt/format.h>

#include <infill/profile.hpp>

#include "base/output/output_file.hpp"
#include "profiler/cards/gpu_table.hpp"

namespace infill {
namespace {

void write_trace(const std::filesystem::path& path, std::int64_t launches) {
  OutputFile file(path, OutputKind::any);
  file.write(R"({"traceEvents": [)");
  for (std::int64_t i = 1; i <= launches; ++i) {
    file.write(fmt::format(
        R"({{"ph": "X", "cat": "cuda_runtime", "name": "cudaLaunchKernel", "pid": 1, "tid": 1, )"
        R"("ts": {0}0.125, "dur": 4.5, "args": {{"cbid": 211, "correlation": {0}}}}},)"
        R"({{"ph": "X", "cat": "kernel", "name": "elementwise_kernel<{1}>", "pid": 0, "tid": 7, )"
        R"("ts": {0}5.25, "dur": 3.5, "args": {{"device": 0, "stream": 7, "correlation": {0}, )"
        R"("registers per thread": 32, "shared memory": 0, "grid": [{1}, 1, 1], "block": [128, 1, 1]}}}},)",
        i, 1 + (i % 100)));
  }
  file.write("{}]}");
  file.commit();
}

void import_trace(benchmark::State& state) {
  const TemporaryFolder folder;
  const std::filesystem::path path = folder / "trace.json";
  write_trace(path, state.range(0));
  const LoadOptions options{.device = find_gpu("h100")};
  while (state.KeepRunning()) benchmark::DoNotOptimize(load_profile(path, options));
  state.SetBytesProcessed(state.iterations() *
                          static_cast<std::int64_t>(std::filesystem::file_size(path)));
  state.SetComplexityN(state.range(0));
}

BENCHMARK(import_trace)
    ->RangeMultiplier(4)
    ->Range(1 << 14, 1 << 20)
    ->Unit(benchmark::kMillisecond)
    ->Complexity();

}  // namespace
}  // namespace infill

BENCHMARK_MAIN();
