"""A table for each dialect of a corpus, so that one dialect can be another's donor.

    python benchmarks/split_dialects.py TABLE... -o FOLDER

From train.csv it writes South/train.csv and so on. Each row's language is then its dialect.
"""

import argparse
from pathlib import Path

import pandas as pd


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("tables", type=Path, nargs="+")
    parser.add_argument("-o", dest="folder", type=Path, required=True)
    arguments = parser.parse_args()
    for table in arguments.tables:
        rows = pd.read_csv(table, dtype=str, keep_default_na=False)
        rows["audio"] = [(table.parent / audio).absolute() for audio in rows["audio"]]
        rows["language"] = rows.pop("dialect")
        for dialect, own in rows.groupby("language"):
            (arguments.folder / dialect).mkdir(parents=True, exist_ok=True)
            own.to_csv(arguments.folder / dialect / table.name, index=False)


if __name__ == "__main__":
    main()
