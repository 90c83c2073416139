"""A GPU program on NVIDIA's cuda.bindings that does what the tests tell it.

Each line of standard input is a JSON string of Python. The reply is its value, as a line of JSON.
"""

import json
import sys
import threading
import time

from cuda.bindings import driver as cu

MiB, GiB = 1 << 20, 1 << 30


def ok(reply):
    """Returns what a call of cuda.bindings gives back, if it has worked."""
    error, *values = reply
    if error != cu.CUresult.CUDA_SUCCESS:
        raise RuntimeError(error.name)
    return values[0] if len(values) == 1 else values


def use(device):
    """Makes the device's primary context current, and returns it."""
    context = ok(cu.cuDevicePrimaryCtxRetain(device))
    ok(cu.cuCtxSetCurrent(context))
    return context


def kernel(name="work"):
    return ok(cu.cuModuleGetFunction(ok(cu.cuModuleLoadData(b"// PTX\0")), name.encode()))


def launch(function=None, stream=0):
    ok(cu.cuLaunchKernel(function or WORK, 1, 1, 1, 32, 1, 1, 0, stream, 0, 0))


def sync():
    ok(cu.cuCtxSynchronize())


def burst(count=1):
    for _ in range(count):
        launch()
    sync()


def seconds_of(action):
    start = time.monotonic()
    action()
    return time.monotonic() - start


def forever(action, pause=0):
    """Repeats the action on another thread."""

    def repeat():
        ok(cu.cuCtxSetCurrent(CONTEXT))
        while True:
            action()
            time.sleep(pause)

    threading.Thread(target=repeat, daemon=True).start()


def allocate(size):
    """Returns the address, or None if there is no memory."""
    error, address = cu.cuMemAlloc(size)
    if error == cu.CUresult.CUDA_ERROR_OUT_OF_MEMORY:
        return None
    return int(ok((error, address)))


def graph_of(record):
    """Captures what `record` puts on its stream, in the mode that other threads' calls can ruin."""
    stream = ok(cu.cuStreamCreate(1))
    ok(cu.cuStreamBeginCapture(stream, cu.CUstreamCaptureMode.CU_STREAM_CAPTURE_MODE_GLOBAL))
    record(stream)
    return ok(cu.cuStreamEndCapture(stream))


def physical(size, on_device=True):
    properties = cu.CUmemAllocationProp()
    properties.type = cu.CUmemAllocationType.CU_MEM_ALLOCATION_TYPE_PINNED
    kinds = cu.CUmemLocationType
    on_host = kinds.CU_MEM_LOCATION_TYPE_HOST_NUMA
    properties.location.type = kinds.CU_MEM_LOCATION_TYPE_DEVICE if on_device else on_host
    return ok(cu.cuMemCreate(size, properties, 0))


def array(size):
    shape = cu.CUDA_ARRAY_DESCRIPTOR()
    shape.Width, shape.Height, shape.NumChannels = 1024, size // 4096, 1
    shape.Format = cu.CUarray_format.CU_AD_FORMAT_FLOAT
    return ok(cu.cuArrayCreate(shape))


ok(cu.cuInit(0))
CONTEXT = use(0)
WORK = kernel()
for line in sys.stdin:
    try:
        reply = {"value": eval(json.loads(line))}
    except RuntimeError as error:
        reply = {"value": str(error)}
    print(json.dumps(reply, default=int), flush=True)
