"""Finds the compiled program and library: inside the package in a wheel, or else two folders up."""

from pathlib import Path

from infill.errors import Error, NoGpuError


def _prefix() -> Path:
    package = Path(__file__).absolute().parent
    for prefix in (package, package.parent.parent):
        if (prefix / "bin" / "infill").exists():
            return prefix
    raise Error(f"{package} lacks infill's compiled parts. Install it with `pip install .`")


def program() -> Path:
    return _prefix() / "bin" / "infill"


def library() -> Path:
    if not (_prefix() / "lib" / "libinfill_inject.so").exists():
        raise NoGpuError(
            "this infill was built without a CUDA 13 toolkit, so it has only profile and predict. "
            "Install it again with `pip install .`, which fetches one"
        )
    return _prefix() / "lib" / "libinfill.so.0"
