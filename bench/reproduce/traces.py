"""Downloads, checks and strips the three public H100 traces of AMD-AGI/TraceLens."""

import gzip
import json
import os
import zlib
from dataclasses import dataclass
from http.client import HTTPException, IncompleteRead
from urllib.request import urlopen

from reproduce.files import Failure

COMMIT = "171dd74721ca1ec45709e5805b68ae1f65e27811"
FOLDER_URL = f"https://raw.githubusercontent.com/AMD-AGI/TraceLens/{COMMIT}/tests/traces/h100"
SILENCE_S = 60  # A download fails once the server has sent nothing for this long.


@dataclass(frozen=True)
class Trace:
    published_as: str
    kernels: int
    kernel_time_us: float

    @property
    def url(self) -> str:
        folder = os.environ.get("INFILL_TRACES_URL") or FOLDER_URL
        return f"{folder.rstrip('/')}/{self.published_as}"


# The keys are the names that the corpus and the scenarios use.
TRACES = {
    "h100_bert_small_infer.json.gz": Trace(
        "gaunernst_bert-small-uncased__1016001.json.gz", 60, 307.197
    ),
    "h100_vit_infer.json.gz": Trace(
        "Falconsai_nsfw_image_detection__1016002.json.gz", 154, 1220.926
    ),
    "h100_qwen05b.json.gz": Trace("Qwen_Qwen1.5-0.5B-Chat__1016005.json.gz", 1465, 45432.698),
}


def download(url: str) -> bytes:
    try:
        with urlopen(url, timeout=SILENCE_S) as response:
            return bytes(response.read())
    except IncompleteRead as error:
        raise Failure(f"{url} was cut off after {len(error.partial)} bytes") from error
    except (OSError, HTTPException, ValueError) as error:
        raise Failure(f"cannot download {url}: {error}") from error


def _unpack(content: bytes, source: str) -> bytes:
    if content.startswith(b"version https://git-lfs"):
        raise Failure(f"{source} is a Git LFS pointer, and not the trace that it stands for")
    if content.lstrip().startswith(b"<"):
        raise Failure(f"{source} is a web page, and not a trace")
    if not content:
        raise Failure(f"{source} is empty")
    try:
        return gzip.decompress(content)
    except EOFError as error:
        raise Failure(f"{source} is cut off after {len(content)} bytes") from error
    except (gzip.BadGzipFile, zlib.error) as error:
        raise Failure(f"{source} is not a sound gzip file: {error}") from error


def stripped(trace: Trace, content: bytes, source: str) -> bytes:
    """Returns the trace with only its device properties and its events.

    The rest describes its maker's machine. So do two kinds of event that infill does not read:
    metadata, which names processes, and Python's calls, which name source files.

    Raises `Failure`, naming `source`, if the content is not the expected trace.
    """
    try:
        document = json.loads(_unpack(content, source))
        devices = document["deviceProperties"]
        events = [
            event
            for event in document["traceEvents"]
            if event.get("ph") != "M" and event.get("cat") != "python_function"
        ]
        times = [float(event["dur"]) for event in events if event.get("cat") == "kernel"]
    except (ValueError, KeyError, TypeError, AttributeError) as error:
        cause = f"it lacks {error}" if isinstance(error, KeyError) else error
        raise Failure(f"{source} is not a PyTorch trace: {cause}") from error
    if (len(times), round(sum(times), 3)) != (trace.kernels, trace.kernel_time_us):
        raise Failure(
            f"{source} is a different trace: it has {len(times)} kernels that take "
            f"{sum(times):.3f} us, and not {trace.kernels} that take {trace.kernel_time_us} us"
        )
    kept = json.dumps({"deviceProperties": devices, "traceEvents": events})
    return gzip.compress(kept.encode(), compresslevel=6, mtime=0)
