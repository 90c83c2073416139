"""Tests what a model's callers see when the CUDA context dies under their calls."""

import ctypes
import json
import subprocess
import sys
import unittest

from support import Gate, copies, on_gpu

import infill

ILLEGAL_ADDRESS = 700


def error_of(call):
    try:
        call()
    except Exception as error:
        return [type(error).__name__, getattr(error, "code", None)]
    return None


def kill_the_context_under_calls():
    """Returns each call's error. The context stays dead, so this needs a process of its own."""
    gpu, x, gate = infill.Scheduler(), on_gpu(1), Gate()

    def waits_at_the_gate(x):
        gate.passing()
        return x.clone()

    closure = gpu.add_model(waits_at_the_gate, x, capture="never")
    merging = gpu.add_model(copies, x, shapes={0: [1, 8]}, batch_wait="1h")
    gate.shut()
    running, waiting = closure(x), merging(x)
    gate.reached.wait()
    ctypes.CDLL("libcuda.so.1").infill_test_driver_fault()
    merging._hurry()
    errors = {"waiting to be merged": error_of(waiting.result)}
    gate.open()
    errors["running as a closure"] = error_of(running.result)
    return errors | {"made afterwards": error_of(lambda: merging(x).result())}


class DeadContext(unittest.TestCase):
    def test_a_call_fails_with_cuda_error_wherever_it_was(self):
        done = subprocess.run([sys.executable, __file__], capture_output=True, timeout=300)
        self.assertEqual(done.returncode, 0, done.stderr.decode())
        stages = ["waiting to be merged", "running as a closure", "made afterwards"]
        expected = {stage: ["CudaError", ILLEGAL_ADDRESS] for stage in stages}
        self.assertEqual(json.loads(done.stdout), expected)


if __name__ == "__main__":
    print(json.dumps(kill_the_context_under_calls()))
