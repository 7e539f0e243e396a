"""LDND: agreement with published values, and the time to rank a language against all of ASJP.

python benchmarks/donors.py --xpos XPOS_LISTS --asjp ASJP_12_LISTS
"""

import argparse
import json
import resource
import statistics
import sys
import time
from itertools import product
from pathlib import Path

from processes import measure

from isogloss.similarity.asjp import WordList, read_lists
from isogloss.similarity.ldnd import ldnd, split_units
from isogloss.similarity.names import ListFinder

# From results/ldnd.csv in wietsedv/xpos, which ASJP's own program computed.
PUBLISHED = {
    ("Danish", "Swedish"): 52.43,
    ("Galician", "Italian"): 49.90,
    ("Ukrainian", "Belarusian"): 48.12,
    ("Slovak", "Czech"): 32.82,
    ("Serbian", "Bulgarian"): 47.98,
    ("Slovenian", "Polish"): 46.38,
    ("Finnish", "Estonian"): 47.55,
    ("Dutch", "German"): 48.83,
    ("Dutch", "English"): 61.13,
    ("Dutch", "Afrikaans"): 34.10,
    ("Galician", "Spanish"): 54.82,
    ("Galician", "Portuguese"): 55.01,
    ("Hindi", "Urdu"): 47.72,
    ("Hindi", "Bhojpuri"): 50.73,
    ("Tamil", "Telugu"): 80.91,
}
VERSION_12 = {("Frisian", "Dutch"): 51.97}


def levenshtein(first: list[str], second: list[str]) -> int:
    row = list(range(len(second) + 1))
    for i, unit in enumerate(first, 1):
        above, row = row, [i]
        for j, other in enumerate(second):
            row.append(min(above[j] + (unit != other), above[j + 1] + 1, row[j] + 1))
    return row[-1]


def plain_ldnd(first: WordList, second: WordList) -> float:
    """The definition, in loops."""
    own, other = ({i: list(map(split_units, words)) for i, words in one.words.items()} for one in (first, second))
    same, different = [], []
    for i, j in product(own, other):
        distances = [levenshtein(x, y) / max(len(x), len(y)) for x, y in product(own[i], other[j])]
        (same if i == j else different).append(sum(distances) / len(distances))
    return 100 * statistics.fmean(same) / statistics.fmean(different)


def count_wrong(path: Path, expected: dict[tuple[str, str], float]) -> int:
    finder, wrong = ListFinder(read_lists(path)), 0
    for pair, value in expected.items():
        first, second = map(finder.find, pair)
        ours = ldnd(first, [second])[0]
        wrong += f"{ours:.2f}" != f"{value:.2f}"
        print(f"| {first.name}, {second.name} | {value:.2f} | {ours:.2f} | {plain_ldnd(first, second):.2f} |")
    return wrong


def time_ranking(path: Path, every: int, runs: int = 5) -> None:
    walls, processor = [], []
    for _ in range(runs):
        before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
        run = measure("-m", "isogloss", "donors", "FRISIAN_WESTERN", "--asjp", path, "--json")
        processor.append(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)
        walls.append(run.seconds)
    print(
        f"The whole command, {len(json.loads(run.output))} lists, median of {runs}: "
        f"{statistics.median(processor):.2f} s of processor time, {statistics.median(walls):.2f} s on the clock, "
        f"{run.gigabytes:.2f} GB"
    )
    lists = [one for one in read_lists(path) if one.is_usable]
    target, sample = ListFinder(lists).find("Frisian"), lists[::every]
    started = time.process_time()
    fast = ldnd(target, lists)
    middle = time.process_time()
    plain = [plain_ldnd(target, one) for one in sample]
    scaled = (time.process_time() - middle) * len(lists) / len(sample)
    print(
        f"Distances alone: {middle - started:.2f} s. Plain Python: {scaled:.0f} s, scaled from {len(sample)} lists, "
        f"where the two differ by at most {abs(fast[::every] - plain).max():.0e}"
    )


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--xpos", type=Path, required=True, help="the word lists of wietsedv/xpos")
    parser.add_argument("--asjp", type=Path, required=True, help="the word lists of ASJP 12")
    parser.add_argument("--every", type=int, default=10, help="time plain Python on every Nth list")
    args = parser.parse_args()
    print("| Lists | Expected | isogloss | Plain Python |\n|---|---|---|---|")
    wrong = count_wrong(args.xpos, PUBLISHED) + count_wrong(args.asjp, VERSION_12)
    time_ranking(args.asjp, args.every)
    sys.exit(f"{wrong} values differ." if wrong else 0)
