// Implements the stand-in CUDA runtime's streams, events, captures and graphs.

#include "test/driver/runtime/calls.hpp"

using namespace infill::test_runtime;

cudaError_t cudaStreamCreateWithPriority(cudaStream_t* stream, unsigned, int priority) {
  return forward(cuStreamCreateWithPriority, stream, CU_STREAM_NON_BLOCKING, priority);
}

cudaError_t cudaStreamCreateWithFlags(cudaStream_t* stream, unsigned flags) {
  return cudaStreamCreateWithPriority(stream, flags, 0);
}

cudaError_t cudaStreamCreate(cudaStream_t* stream) { return cudaStreamCreateWithFlags(stream, 0); }

cudaError_t cudaStreamDestroy(cudaStream_t stream) {
  // The real runtime lets a destroyed stream's work finish, but the test driver does not.
  cudaStreamSynchronize(stream);
  return forward(cuStreamDestroy, stream);
}

cudaError_t cudaStreamGetPriority(cudaStream_t stream, int* priority) {
  return forward(cuStreamGetPriority, driver_stream(stream), priority);
}

cudaError_t cudaStreamSynchronize(cudaStream_t stream) {
  return forward(cuStreamSynchronize, driver_stream(stream));
}

cudaError_t cudaStreamQuery(cudaStream_t stream) {
  return forward(cuStreamQuery, driver_stream(stream));
}

cudaError_t cudaStreamWaitEvent(cudaStream_t stream, cudaEvent_t event, unsigned flags) {
  return forward(cuStreamWaitEvent, driver_stream(stream), event, flags);
}

// The test driver refuses an event with timing, because infill must not make one. The driver still
// records the time of every event, so `cudaEventElapsedTime` works.
cudaError_t cudaEventCreateWithFlags(cudaEvent_t* event, unsigned) {
  return forward(cuEventCreate, event, CU_EVENT_DISABLE_TIMING);
}

cudaError_t cudaEventCreate(cudaEvent_t* event) { return cudaEventCreateWithFlags(event, 0); }
cudaError_t cudaEventDestroy(cudaEvent_t event) { return forward(cuEventDestroy, event); }
cudaError_t cudaEventQuery(cudaEvent_t event) { return forward(cuEventQuery, event); }
cudaError_t cudaEventSynchronize(cudaEvent_t event) { return forward(cuEventSynchronize, event); }

cudaError_t cudaEventRecord(cudaEvent_t event, cudaStream_t stream) {
  return forward(cuEventRecord, event, driver_stream(stream));
}

cudaError_t cudaEventRecordWithFlags(cudaEvent_t event, cudaStream_t stream, unsigned) {
  return cudaEventRecord(event, stream);
}

cudaError_t cudaEventElapsedTime(float* milliseconds, cudaEvent_t start, cudaEvent_t end) {
  return forward(cuEventElapsedTime, milliseconds, start, end);
}

cudaError_t cudaThreadExchangeStreamCaptureMode(cudaStreamCaptureMode* mode) {
  auto exchanged = static_cast<CUstreamCaptureMode>(*mode);
  const cudaError_t error = forward(cuThreadExchangeStreamCaptureMode, &exchanged);
  *mode = static_cast<cudaStreamCaptureMode>(exchanged);
  return error;
}

cudaError_t cudaStreamBeginCapture(cudaStream_t stream, cudaStreamCaptureMode mode) {
  return forward(cuStreamBeginCapture, driver_stream(stream),
                 static_cast<CUstreamCaptureMode>(mode));
}

cudaError_t cudaStreamEndCapture(cudaStream_t stream, cudaGraph_t* graph) {
  return forward(cuStreamEndCapture, driver_stream(stream), graph);
}

cudaError_t cudaStreamGetCaptureInfo(cudaStream_t stream, cudaStreamCaptureStatus* status,
                                     unsigned long long* id, cudaGraph_t* graph,
                                     const cudaGraphNode_t**, const cudaGraphEdgeData**,
                                     std::size_t* dependencies) {
  CUstreamCaptureStatus found = CU_STREAM_CAPTURE_STATUS_NONE;
  cuuint64_t found_id = 0;
  const cudaError_t error = forward(cuStreamGetCaptureInfo, driver_stream(stream), &found,
                                    &found_id, graph, nullptr, nullptr, nullptr);
  *status = static_cast<cudaStreamCaptureStatus>(found);
  if (id != nullptr) *id = found_id;
  if (dependencies != nullptr) *dependencies = 0;
  return error;
}

cudaError_t cudaStreamIsCapturing(cudaStream_t stream, cudaStreamCaptureStatus* status) {
  return cudaStreamGetCaptureInfo(stream, status);
}

cudaError_t cudaGraphGetNodes(cudaGraph_t graph, cudaGraphNode_t* nodes, std::size_t* count) {
  return forward(cuGraphGetNodes, graph, nodes, count);
}

cudaError_t cudaGraphInstantiateWithFlags(cudaGraphExec_t* executable, cudaGraph_t graph,
                                          unsigned long long flags) {
  return forward(cuGraphInstantiateWithFlags, executable, graph, flags);
}

cudaError_t cudaGraphInstantiate(cudaGraphExec_t* executable, cudaGraph_t graph,
                                 unsigned long long flags) {
  return cudaGraphInstantiateWithFlags(executable, graph, flags);
}

cudaError_t cudaGraphLaunch(cudaGraphExec_t executable, cudaStream_t stream) {
  return forward(cuGraphLaunch, executable, driver_stream(stream));
}

cudaError_t cudaGraphDestroy(cudaGraph_t graph) { return forward(cuGraphDestroy, graph); }

cudaError_t cudaGraphExecDestroy(cudaGraphExec_t executable) {
  return forward(cuGraphExecDestroy, executable);
}
