"""What other processes cost, on Linux."""

import re
import subprocess
import time
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path


def cpu_seconds(process: subprocess.Popen[bytes]) -> float:
    """Of all its threads so far. Unlike /proc, its CPU clock counts in steps finer than 10 ms."""
    return time.clock_gettime(~process.pid << 3 | 2)  # the id that clock_getcpuclockid(3) would give


def milliseconds(operation: Callable[[], object]) -> float:
    started = time.perf_counter()
    operation()
    return (time.perf_counter() - started) * 1000


def megabytes(process: subprocess.Popen[bytes], measure: str = "VmRSS") -> float:
    found = re.search(rf"{measure}:\s+(\d+)", Path(f"/proc/{process.pid}/status").read_text())
    return int(found[1]) * 1024 / 1e6 if found else 0.0


def peak_megabytes(process: subprocess.Popen[bytes]) -> float:
    """Waits for its end. Not getrusage, whose peak for a child includes its parent's memory at the fork."""
    peak = 0.0
    while process.poll() is None:
        time.sleep(0.05)
        with suppress(OSError):
            peak = max(peak, megabytes(process, "VmHWM"))
    return peak
