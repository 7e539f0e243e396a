"""Running a command as a user would, and measuring the whole process."""

import json
import os
import resource
import subprocess
import sys
import time
from dataclasses import dataclass


@dataclass
class Measured:
    output: str
    seconds: float
    gigabytes: float


def measure(*arguments: object, **environment: str) -> Measured:
    """Run Python with `arguments`. Gives its standard output, its wall time and its peak resident memory (Linux)."""
    # A child's peak starts from its parent's, so this small script stands between them.
    command = [sys.executable, __file__, *map(str, arguments)]
    run = subprocess.run(command, stdout=subprocess.PIPE, env=os.environ | environment, check=False)
    if run.returncode:
        sys.exit(f"Failed: {arguments}")
    return Measured(*json.loads(run.stdout))


if __name__ == "__main__":
    started = time.monotonic()
    output = subprocess.check_output([sys.executable, *sys.argv[1:]], encoding="utf-8")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss * 1024 / 1e9
    print(json.dumps([output, time.monotonic() - started, peak]))
