"""Lets a test run its own program on the test driver, and check the exit status and the output.

Work that a program should not wait for never ends, so a program that does wait hits the time limit.
"""

import subprocess
import sys
import textwrap
import unittest

PRELUDE = '''
import asyncio, ctypes, gc, os, signal, sys, threading, time
import infill

signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job inherits SIG_IGN.


def occupy(tenant):
    """Keeps the tenant busy until the event that this returns is set."""
    gate, started = threading.Event(), threading.Event()
    tenant.submit(lambda _: started.set() or gate.wait())
    started.wait()
    return gate


def once_main_is_in(function, *actions):
    """Calls the actions on another thread, once the main thread is blocked in `function`."""

    def is_there():
        frame = sys._current_frames()[threading.main_thread().ident]
        while frame is not None and frame.f_code.co_name != function:
            frame = frame.f_back
        return frame is not None

    def watch():
        while not is_there():
            time.sleep(0.01)
        time.sleep(0.25)
        for action in actions:
            action()

    threading.Thread(target=watch, daemon=True).start()


def press_ctrl_c():
    signal.pthread_kill(threading.main_thread().ident, signal.SIGINT)


def failure_of(action):
    try:
        action()
    except BaseException as error:
        return type(error).__name__


def graph_of(tenant):
    """Returns a graph of one node, adopted by the tenant."""
    cuda = ctypes.CDLL("libcuda.so.1")
    context, graph, memory = ctypes.c_void_p(), ctypes.c_void_p(), ctypes.c_void_p()
    stream = ctypes.c_void_p(tenant.capture_stream)
    assert not cuda.cuDevicePrimaryCtxRetain(ctypes.byref(context), 0)
    assert not cuda.cuCtxPushCurrent_v2(context)
    assert not cuda.cuMemAlloc_v2(ctypes.byref(memory), ctypes.c_size_t(4))
    assert not cuda.cuStreamBeginCapture_v2(stream, 2)
    assert not cuda.cuMemsetD8Async(memory, 0, ctypes.c_size_t(1), stream)
    assert not cuda.cuStreamEndCapture(stream, ctypes.byref(graph))
    return tenant.adopt(graph.value)
'''


class ProgramTest(unittest.TestCase):
    def check(self, program, *, says="", status=0, ends_with="", prelude=PRELUDE, env=None):
        """Runs `program`, and checks its exit `status` and that it prints the words in `says`.

        The last line on stderr must start with `ends_with`. Without `ends_with`, stderr must be
        empty.
        """
        done = subprocess.run(
            [sys.executable, "-B", "-u", "-c", prelude + textwrap.dedent(program)],
            capture_output=True,
            text=True,
            env=env,
            timeout=120,
            check=False,
        )
        self.assertEqual(
            (done.returncode, done.stdout.split()), (status, says.split()), done.stderr
        )
        if ends_with:
            self.assertRegex(done.stderr, rf"\n{ends_with}.*\n$")
        else:
            self.assertEqual(done.stderr, "")
