"""The most memory that a command takes, on Linux."""

import re
import subprocess
import time
from contextlib import suppress
from pathlib import Path


def peak_megabytes(child: subprocess.Popen[bytes]) -> float:
    """Waits for the child. Not getrusage, whose peak for a child includes its parent's memory at the fork."""
    peak = 0
    while child.poll() is None:
        time.sleep(0.05)
        with suppress(OSError):
            if found := re.search(r"VmHWM:\s+(\d+)", Path(f"/proc/{child.pid}/status").read_text()):
                peak = int(found[1])
    return peak / 1024
