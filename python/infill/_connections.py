"""Asks CUDA for 32 connections (GPU work queues), since streams that share one block each other."""

import ctypes
import os

_VARIABLE = "CUDA_DEVICE_MAX_CONNECTIONS"
_NOT_INITIALIZED = 3  # CUDA_ERROR_NOT_INITIALIZED


def ask_for_connections() -> None:
    """Sets CUDA_DEVICE_MAX_CONNECTIONS, unless the user has set it or CUDA has started.

    The driver reads the variable only at start-up. A scheduler reads it to learn how many
    connections there are, so setting it too late would silence the warning about too many streams.
    """
    if _VARIABLE not in os.environ and not _has_cuda_started():
        os.environ[_VARIABLE] = "32"


def _has_cuda_started() -> bool:
    try:
        count_devices = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD).cuDeviceGetCount
    except (OSError, AttributeError):
        return False
    return bool(count_devices(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)
