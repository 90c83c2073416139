// A GPU program for the storm in test_storm.py. Its threads launch, capture, allocate and fork at
// random, through the driver's own names, until it is killed. The argument is the seed. It prints a
// line once it has its context.

#include <sys/wait.h>
#include <unistd.h>

#include <cstdio>
#include <cstdlib>
#include <random>
#include <string>
#include <thread>
#include <vector>

#include <cuda.h>

namespace {

void check(CUresult result) {
  if (result == CUDA_SUCCESS) return;
  static_cast<void>(std::fprintf(stderr, "violation: a call failed with error %d\n", result));
  std::_Exit(1);
}

void launch(CUfunction function, CUstream stream, unsigned blocks) {
  check(cuLaunchKernel(function, blocks, 1, 1, 32, 1, 1, 0, stream, nullptr, nullptr));
}

void replay_graph(CUfunction function, CUstream stream) {
  CUgraph graph = nullptr;
  CUgraphExec executable = nullptr;
  check(cuStreamBeginCapture(stream, CU_STREAM_CAPTURE_MODE_THREAD_LOCAL));
  launch(function, stream, 1);
  check(cuStreamEndCapture(stream, &graph));
  check(cuGraphInstantiate(&executable, graph, 0));
  check(cuGraphLaunch(executable, stream));
  check(cuGraphExecDestroy(executable));
  check(cuGraphDestroy(graph));
}

void allocate_and_free(CUstream stream) {
  CUdeviceptr address = 0;
  const CUresult result = cuMemAllocAsync(&address, std::size_t{1} << 30U, stream);
  if (result == CUDA_ERROR_OUT_OF_MEMORY) return;
  check(result);
  check(cuMemFreeAsync(address, stream));
  check(cuStreamSynchronize(stream));
}

// The child ends through `exit`, so that the handlers which it has inherited run.
void fork_and_wait() {
  const pid_t child = ::fork();
  if (child == 0) std::exit(0);  // NOLINT(concurrency-mt-unsafe): the child has one thread.
  ::waitpid(child, nullptr, 0);
}

void work(CUcontext context, CUfunction function, unsigned seed) {
  check(cuCtxSetCurrent(context));
  for (std::mt19937 random(seed); true;) {
    CUstream stream = nullptr;
    check(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    for (auto left = random() % 8; left > 0; --left)
      launch(function, random() % 2 == 0 ? stream : nullptr,
             1 + static_cast<unsigned>(random() % 3));
    if (random() % 8 == 0) replay_graph(function, stream);
    if (random() % 8 == 0) allocate_and_free(stream);
    if (random() % 64 == 0) fork_and_wait();
    check(cuStreamSynchronize(nullptr));
    check(cuStreamDestroy(stream));
    std::this_thread::sleep_for(std::chrono::microseconds(random() % 20'000));
  }
}

}  // namespace

int main(int argc, char** argv) {
  const auto seed = static_cast<unsigned>(argc > 1 ? std::strtoul(argv[1], nullptr, 10) : 0);
  CUcontext context = nullptr;
  CUmodule module = nullptr;
  CUfunction function = nullptr;
  CUdeviceptr kept = 0;
  check(cuInit(0));
  check(cuDevicePrimaryCtxRetain(&context, 0));
  check(cuCtxSetCurrent(context));
  check(cuModuleLoadData(&module, "// PTX"));
  check(cuModuleGetFunction(&function, module, "work"));
  check(cuMemAlloc(&kept, std::size_t{1} << 30U));
  static_cast<void>(std::puts(R"({"value": "ready"})"));
  static_cast<void>(std::fflush(stdout));
  const std::jthread other(work, context, function, 2 * seed);
  work(context, function, (2 * seed) + 1);
}
