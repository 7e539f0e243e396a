"""Kill `isogloss train` at random moments, resume it, and compare its weights with those of an undisturbed run.

python benchmarks/kills.py --kills 20 -- CORPUS --epochs 3 [other options of train]
"""

import argparse
import multiprocessing
import os
import random
import tempfile
import time
from pathlib import Path

from isogloss import cli

# Processes start with the libraries loaded, so that the kills fall in the run and not in its imports.
PROCESSES = multiprocessing.get_context("forkserver")
PROCESSES.set_forkserver_preload(["isogloss.workflows.train"])


def run(arguments, cache, log):
    os.environ["ISOGLOSS_CACHE"] = str(cache)
    with log.open("a") as file:
        os.dup2(file.fileno(), 2)
    cli.main(arguments)


def train(options, folder, *more, seconds=None):
    """Returns the exit status, which is negative if the process was killed after `seconds`."""
    folder.mkdir(exist_ok=True)
    arguments = ["train", *map(str, options), "-o", str(folder / "model"), *more]
    process = PROCESSES.Process(target=run, args=(arguments, folder / "cache", folder / "log"))
    process.start()
    process.join(seconds)
    process.kill()
    process.join()
    return process.exitcode


def stage_of(folder):
    work = folder / "model/.isogloss-run"
    if not work.exists():
        return "finished" if (folder / "model/config.json").exists() else "starting"
    return "saving" if (work / "model").exists() else "training" if any(work.glob("*/")) else "caching"


def trials(options, folder, kills, seed=0):
    """For each kill: the stage that it fell in, and whether the resumed run ended with the same weights."""
    (warm_up := PROCESSES.Process()).start()
    warm_up.join()
    started, generator = time.monotonic(), random.Random(seed)
    if train(options, folder / "whole"):
        raise SystemExit((folder / "whole/log").read_text())
    seconds, expected = time.monotonic() - started, (folder / "whole/model/model.safetensors").read_bytes()
    for kill in range(kills):
        own = folder / str(kill)
        train(options, own, seconds=seconds * (kill + generator.random()) / kills)
        stage, status = stage_of(own), train(options, own, "--resume")
        yield stage, status == 0 and (own / "model/model.safetensors").read_bytes() == expected


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("options", nargs="+")
    parser.add_argument("--kills", type=int, default=20)
    args = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        for number, (stage, same) in enumerate(trials(args.options, Path(scratch), args.kills)):
            print(f"{stage}: {'the same weights' if same else Path(scratch, str(number), 'log').read_text()[-2000:]}")
