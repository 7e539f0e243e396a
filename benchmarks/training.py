"""The main job: `isogloss train` from an empty cache, then its test scores, greedy and with its default decoding.

    python benchmarks/training.py TRAIN DEV TEST -o DIR [--seeds 0 1 2] [options of isogloss train]

The encoder should already be downloaded. Each seed prints one row, and leaves its model in DIR.
"""

import argparse
import json
import tempfile
from pathlib import Path

from processes import measure

SCORE = """
import json, sys
from isogloss import load_corpus, pipeline
from isogloss.evaluation.intervals import bootstrap_interval
from isogloss.evaluation.metrics import score
from isogloss.inference.options import DecoderFactory, DecodingOptions
from isogloss.processing.columns import normalized_texts

asr, corpus = pipeline(sys.argv[1]), load_corpus(sys.argv[2])
logits, references = asr.logits(corpus), normalized_texts(corpus, asr.processor.normalizer)
for greedy in (True, False):
    decoder = DecoderFactory(asr.recognizer)(DecodingOptions(greedy=greedy))(0)
    texts = [asr.processor.normalizer(one.text) for one in decoder.decode(logits, asr.frame_seconds)]
    print(json.dumps(score(references, texts) | {"interval": bootstrap_interval(references, texts)["cer"]}))
"""


def percent(rate: float | None) -> str:
    return "" if rate is None else f"{100 * rate:.1f}"


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    for name in ("train", "dev", "test"):
        parser.add_argument(name)
    parser.add_argument("-o", dest="folder", type=Path, required=True)
    parser.add_argument("--seeds", type=int, nargs="+", default=[0])
    arguments, options = parser.parse_known_args()

    print("| Seed | Layers | Epochs | Minutes | Peak GB | Greedy CER (95 %) | Greedy WER | Default CER | Default WER |")
    print("|---|---|---|---|---|---|---|---|---|")
    for seed in arguments.seeds:
        model = arguments.folder / f"seed-{seed}"
        with tempfile.TemporaryDirectory() as cache:
            command = ["train", arguments.train, "--dev", arguments.dev, "-o", model, "--seed", seed, "--overwrite"]
            run = measure("-m", "isogloss", *command, *options, ISOGLOSS_CACHE=cache)
        greedy, default = map(json.loads, measure("-c", SCORE, model, arguments.test).output.splitlines())
        plan = json.loads((model / "plan.json").read_text())
        cells = [seed, plan["layers"], round(plan["epochs_run"]), f"{run.seconds / 60:.1f}", f"{run.gigabytes:.1f}"]
        cells += [f"{percent(greedy['cer'])} ({' to '.join(map(percent, greedy['interval']))})", percent(greedy["wer"])]
        print("|", " | ".join(map(str, [*cells, percent(default["cer"]), percent(default["wer"])])), "|", flush=True)


if __name__ == "__main__":
    main()
