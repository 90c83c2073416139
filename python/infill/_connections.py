"""Asks CUDA for 32 connections to the device. Streams beyond that number wait for each other."""

import ctypes
import os

_VARIABLE = "CUDA_DEVICE_MAX_CONNECTIONS"
_NOT_INITIALIZED = 3  # This is a `CUresult`.


def ask_for_connections() -> None:
    """Sets the variable, unless the user has, or CUDA has started.

    The driver reads it only as it starts. A scheduler reads it to learn what the driver was told,
    so setting it too late would silence the warning about too many streams.
    """
    if _VARIABLE not in os.environ and not _has_cuda_started():
        os.environ[_VARIABLE] = "32"


def _has_cuda_started() -> bool:
    try:
        count_devices = ctypes.CDLL("libcuda.so.1", mode=os.RTLD_NOLOAD).cuDeviceGetCount
    except (OSError, AttributeError):
        return False
    return bool(count_devices(ctypes.byref(ctypes.c_int())) != _NOT_INITIALIZED)
