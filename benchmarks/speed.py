"""Time isogloss through each interface beside its peer, on a small and a large part of an English corpus.

    python benchmarks/speed.py CORPUS [--minutes 0.3 3] [--only PART]

Every figure is from a process of its own, on the same threads and from an empty cache. "Work" leaves out imports and
loading. The parts after `memory` run the other scripts of this folder, with the peers of requirements.txt.
Those that need other data run when it is given.
"""

import argparse
import csv
import json
import string
import tempfile
import timeit
from functools import partial
from itertools import cycle
from operator import eq
from pathlib import Path

import numpy as np
import torch
from processes import measure
from torch.utils.flop_counter import FlopCounterMode
from transformers import AutoFeatureExtractor, AutoModel

from isogloss import load_corpus
from isogloss.configuration.families import DEFAULT_ENCODER
from isogloss.evaluation.metrics import score
from isogloss.features.workers import worker_pool
from isogloss.modeling.fast import has_int8, linear
from isogloss.modeling.fast.int8 import Int8Matrix
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.normalizer import Normalizer

HERE = Path(__file__).parent
TRANSCRIBE = ("-m", "isogloss", "transcribe")
HEADINGS = "| Job | Speech, s | System | Work, s | Times faster | Process, s | Times faster | Peak GB | Note |"


class Input:
    """The first rows of a corpus, as a table and as decoded samples."""

    def __init__(self, corpus, folder, minutes):
        rows, clips = [], []
        for row in corpus:
            if sum(map(len, clips)) < 60 * minutes * SAMPLING_RATE:
                rows.append({name: row.get(name) for name in ("audio", "text", "start", "end")})
                clips.append(Clip.from_row(row).load())
        self.table, self.texts = write_table(folder / f"{minutes}.csv", rows), [row["text"] for row in rows]
        self.seconds = sum(map(len, clips)) / SAMPLING_RATE
        np.savez(f"{self.table}.npz", *clips, texts=self.texts)


def write_table(path, rows):
    with path.open("w", newline="", encoding="utf-8") as file:
        writer = csv.DictWriter(file, list(rows[0]))
        writer.writeheader()
        writer.writerows(rows)
    return path


class Rows:
    """Runs the systems of one job, and prints each beside the first."""

    def __init__(self, job, seconds, folder, note=lambda result, first: ""):
        self.job, self.seconds, self.note, self.first = job, seconds, note, None
        self.cache = tempfile.mkdtemp(dir=folder)

    def python(self, system, *arguments):
        run = measure(HERE / "speed_jobs.py", *arguments, ISOGLOSS_CACHE=self.cache)
        self.show(system, run, json.loads(run.output.splitlines()[-1]))

    def command(self, system, *arguments):
        run = measure(*arguments, ISOGLOSS_CACHE=self.cache)
        self.show(system, run, {"seconds": None, "texts": run.output.splitlines()})

    def show(self, system, run, result):
        self.first = self.first or (run, result)
        work = result["seconds"] and f"{result['seconds']:.1f} | {self.first[1]['seconds'] / result['seconds']:.2f}"
        process = f"{run.seconds:.1f} | {self.first[0].seconds / run.seconds:.2f} | {run.gigabytes:.1f}"
        cells = [self.job, f"{self.seconds:.0f}", system, work or "|", process, self.note(result, self.first[1])]
        print(f"| {' | '.join(cells)} |", flush=True)


def start(options, corpus, inputs, folder):
    table = write_table(folder / "100.csv", [{"audio": row["audio"], "text": row["text"]} for row in corpus][:100])
    rows = Rows("Starting", 0, folder)
    rows.command("importing the stock pipeline", "-c", "from transformers import pipeline")
    rows.command("`isogloss --help`", "-m", "isogloss", "--help")
    rows.command(f"`check`, {min(len(corpus), 100)} rows", "-m", "isogloss", "check", table)


def transcription(options, corpus, inputs, folder):
    def note(one, result, stock):
        truth, ours, theirs = (list(map(Normalizer(), texts)) for texts in (one.texts, result["texts"], stock["texts"]))
        same = sum(map(eq, ours, theirs, strict=True))
        return f"WER {100 * score(truth, ours)['wer']:.1f}; {same} of {len(ours)} texts as stock"

    for one in inputs:
        rows = Rows("Transcription", one.seconds, folder, partial(note, one))
        rows.python("stock pipeline", "stock_pipeline", options.model, one.table)
        rows.command("command", *TRANSCRIBE, options.model, one.table)
        for precision in ("default", "float32"):
            rows.python(f"pipeline, {precision}", "our_pipeline", options.model, one.table, precision)


def matrix_rate(precision):
    """Operations a second in bare, large products, with every core doing its own."""
    matrix, cores, repeats = torch.randn(1024, 1024), torch.get_num_threads(), 40
    if precision == "int8":
        multiply = partial(Int8Matrix(matrix).sums, torch.randint(256, matrix.shape, dtype=torch.uint8))
    else:
        multiply = partial(torch.no_grad()(linear), matrix, matrix)
    with worker_pool(cores) as pool:
        seconds = max(pool.map(lambda _: timeit.timeit(multiply, number=repeats), range(cores)))
    return cores * repeats * 2 * 1024**3 / seconds


@torch.no_grad()
def operations(encoder, layers):
    """Those in the stock model's matrix products and convolutions, for each second of a short clip."""
    model = AutoModel.from_pretrained(encoder, num_hidden_layers=layers)
    inputs = AutoFeatureExtractor.from_pretrained(encoder)(
        np.zeros(2 * SAMPLING_RATE), sampling_rate=SAMPLING_RATE, return_tensors="pt"
    )
    with FlopCounterMode(display=False) as counter:
        model(**inputs)
    return counter.get_total_flops() / 2


def encoding(options, corpus, inputs, folder):
    def note(work, precision, result, first):
        rate = matrix_rate(precision)
        return f"{work / rate / result['seconds']:.0%} of {rate / 1e9:.0f} billion operations a second"

    one, layers = inputs[-1], options.layers
    for encoder in (options.encoder, options.model):
        work = one.seconds * operations(encoder, layers)
        rows = Rows(f"{encoder}, {layers} layers", one.seconds, folder, partial(note, work, "float32"))
        rows.python("stock model", "stock_encoder", encoder, one.table, layers)
        for precision in ["float32"] + ["int8"] * has_int8():
            rows.note = partial(note, work, precision)
            rows.python(f"pipeline, {precision}", "our_encoder", encoder, one.table, layers, precision)


def tuning(options, corpus, inputs, folder):
    one = Input(corpus, folder, options.training_minutes)
    rows = Rows("Full fine-tuning, 2 epochs", one.seconds, folder)
    rows.python("stock `Trainer`", "stock_training", options.model, one.table, 2)
    rows.python("`IsoglossTrainer`", "our_training", options.model, one.table, 2)


def commands(options, corpus, inputs, folder):
    """The commands that have no whole program as a peer. Other scripts time their cores beside one."""

    def run(job, seconds, *arguments):
        Rows(job, seconds, folder).command("command", "-m", "isogloss", *arguments)

    generator, model = np.random.default_rng(0), options.model
    for count in (1000, 10_000):
        names = ("".join(generator.choice(list(string.ascii_lowercase), 8)) for _ in range(count))
        (hotwords := folder / "hotwords.txt").write_text("\n".join(names))
        arguments = [model, inputs[0].table, "--hotwords", hotwords]
        run(f"`transcribe`, {count:,} hotwords", inputs[0].seconds, "transcribe", *arguments)
    for one in inputs:
        for name in ("evaluate", "align"):
            run(f"`{name}`", one.seconds, name, model, one.table)
    run("`lm`", 0, "lm", options.corpus, "-o", folder / "lm.arpa")
    halves = [Input(corpus.shard(2, half), Path(tempfile.mkdtemp(dir=folder)), options.minutes[-1]) for half in (0, 1)]
    encoder = ["--encoder", options.encoder, "--layer", options.layers]
    run("`donors`, by sound", sum(half.seconds for half in halves), "donors", *(h.table for h in halves), *encoder)
    for form in ("onnx", "transformers"):
        run(f"`export` to {form}", 0, "export", model, "--format", form, "-o", folder / form)


def memory(options, corpus, inputs, folder):
    """The corpus's clips again and again, cut to lengths that hardly ever repeat."""
    generator = np.random.default_rng(0)
    clips = cycle([(row["audio"], Clip.from_row(row).duration()) for row in corpus])
    for minutes in options.memory_minutes:
        rows, seconds = [], 0.0
        while seconds < 60 * minutes:
            audio, duration = next(clips)
            rows.append({"audio": audio, "start": 0, "end": round(duration * generator.uniform(0.5, 0.99), 3)})
            seconds += rows[-1]["end"]
        table = write_table(folder / "varied.csv", rows)
        Rows("Clips of varied lengths", seconds, folder).command("command", *TRANSCRIBE, options.model, table)


def other_scripts(options, folder):
    """The arguments of each script that times one more feature."""
    pair = [options.model, options.corpus]
    scripts = {
        "adapters": [options.corpus, "--encoder", options.encoder],
        "search": [*pair, "--cache", folder / "logits", "--lm-text", options.corpus],
        "ngram": ["--words", 10**6],
        "pronunciation_speed": pair,
        "long_recording": [*pair, "--minutes", 3, 30],
        "scale": [],
    }
    if options.joint:
        scripts["joint_search"] = [options.joint, options.corpus]
    if options.word_times:
        scripts["alignment"] = [*options.word_times, "--cache", folder / "logits"]
    if options.word_lists:
        scripts["donors"] = ["--xpos", options.word_lists[0], "--asjp", options.word_lists[1]]
    if options.train:
        scripts["training"] = [*options.train, "-o", folder / "models"]
    return scripts


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("corpus")
    parser.add_argument("--minutes", type=float, nargs="+", default=[0.3, 3])
    parser.add_argument("--training-minutes", type=float, default=1.5)
    parser.add_argument("--memory-minutes", type=float, nargs="+", default=[3, 180])
    parser.add_argument("--only", action="append", metavar="PART")
    parser.add_argument("--model", default="facebook/wav2vec2-base-960h")
    parser.add_argument("--encoder", default=DEFAULT_ENCODER)
    parser.add_argument("--layers", type=int, default=6)
    parser.add_argument("--joint", metavar="MODEL", help="a joint model, to time its search")
    parser.add_argument("--word-times", nargs=3, metavar=("MODEL", "CORPUS", "TIMES"), help="to time alignment")
    parser.add_argument("--word-lists", nargs=2, metavar=("XPOS", "ASJP"), help="to time donors by vocabulary")
    parser.add_argument("--train", nargs=3, metavar=("TRAIN", "DEV", "TEST"), help="to time `isogloss train`")
    options = parser.parse_args()
    corpus = load_corpus(options.corpus)
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        own, scripts = (
            {part.__name__: part for part in (start, transcription, encoding, tuning, commands, memory)},
            other_scripts(options, folder),
        )
        if unknown := set(options.only or ()) - {*own, *scripts}:
            parser.error(f"{min(unknown)} is not among {', '.join([*own, *scripts])}")
        inputs = [Input(corpus, folder, minutes) for minutes in options.minutes]
        print(f"{HEADINGS}\n{'|---' * (HEADINGS.count('|') - 1)}|", flush=True)
        for part in options.only or [*own, *scripts]:
            if part in own:
                own[part](options, corpus, inputs, folder)
            else:
                print(f"\n{part}", flush=True)
                print(measure(HERE / f"{part}.py", *scripts[part]).output, end="", flush=True)


if __name__ == "__main__":
    main()
