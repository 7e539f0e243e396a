"""Running a command as a user would, and measuring the whole process."""

import os
import subprocess
import sys
import time
from dataclasses import dataclass
from tempfile import TemporaryFile


@dataclass
class Measured:
    output: str
    seconds: float
    gigabytes: float


def measure(*arguments: object, **environment: str) -> Measured:
    """Run Python with `arguments`. Gives its standard output, its wall time and its peak resident memory (Linux)."""
    with TemporaryFile("w+", encoding="utf-8") as output:
        started = time.monotonic()
        process = subprocess.Popen([sys.executable, *map(str, arguments)], stdout=output, env=os.environ | environment)
        _, status, usage = os.wait4(process.pid, 0)
        if status:
            sys.exit(f"Failed: {arguments}")
        output.seek(0)
        return Measured(output.read(), time.monotonic() - started, usage.ru_maxrss * 1024 / 1e9)
