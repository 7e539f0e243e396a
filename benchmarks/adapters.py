"""What adapters cost: a training step beside stock full fine-tuning, their share of the weights, and a swap.

python benchmarks/adapters.py CORPUS [--encoder NAME] [--layers COUNT]
"""

import argparse
import json
import statistics
import sys
import tempfile
import time

import torch
from processes import measure
from transformers import AutoModelForCTC

from isogloss import IsoglossCollator, IsoglossForCTC, IsoglossProcessor, load_corpus, pipeline
from isogloss.configuration.checkpoints import read_config
from isogloss.configuration.families import DEFAULT_ENCODER, depth_of, family_of
from isogloss.devices import fast_precision
from isogloss.features.store import FeatureStore, Take
from isogloss.modeling.backbone import is_backbone
from isogloss.modeling.fast import int8_kernels, using_kernels
from isogloss.processing.audio import Clip
from isogloss.training.processor_time import keep_freed_memory
from isogloss.workflows.train.pace import nominal_pace

STOCK = "stock full fine-tuning"
ADAPTERS = {STOCK: 0, "one adapter": 1, "fusion of 3": 3, "fusion of 8": 8}


def median_seconds(action, repeats):
    """After one run that does not count."""
    times = []
    for _ in range(repeats + 1):
        began = time.perf_counter()
        action()
        times.append(time.perf_counter() - began)
    return statistics.median(times[1:])


def one_batch(corpus):
    """About 24 s of utterances of the median length."""
    rows = sorted(corpus.take(min(len(corpus), 100)), key=lambda row: Clip.from_row(row).duration())
    middle = len(rows) // 2
    return rows[middle : middle + max(1, round(24 / Clip.from_row(rows[middle]).duration()))]


def time_steps(corpus, encoder, system, depth):
    """The seconds of a step, and the adapters' share of the weights. The stock model has the same depth."""
    stock, count, kernels = read_config(encoder), ADAPTERS[system], {}
    depth = depth or family_of(stock).useful_layers(depth_of(stock), adapted=True)
    processor, rows, precision = (
        IsoglossProcessor.from_corpus(corpus, encoder),
        one_batch(corpus),
        fast_precision("cpu"),
    )
    batch = IsoglossCollator(processor)(rows)
    if count:
        keep_freed_memory()
        model = IsoglossForCTC.from_encoder(encoder, processor, depth, tune="adapters", num_adapters=count)
        if nominal_pace("cpu", joint=False).fast_int8 and family_of(stock).learns_from_int8(stock):
            kernels = int8_kernels(model.encoder)
        store = FeatureStore(model, processor, precision)
        takes = [Take(Clip.from_row(row), Clip.from_row(row).duration()) for row in rows]
        store.fill(takes, progress=False)
    else:
        settings = {"vocab_size": len(processor.alphabet), "pad_token_id": 0, "layerdrop": 0.0}
        model = AutoModelForCTC.from_pretrained(
            encoder, num_hidden_layers=depth, ignore_mismatched_sizes=True, **settings
        )
    trained = {name: weight for name, weight in model.train().named_parameters() if weight.requires_grad}
    optimizer = torch.optim.AdamW(trained.values(), 1e-5, fused=True)

    def step():
        inputs = {"prefix": store.batch(takes), "labels": batch["labels"]} if count else batch
        with torch.autocast("cpu", precision, enabled=precision != torch.float32), using_kernels(kernels):
            loss = model(**inputs).loss
        loss.backward()
        optimizer.step()
        optimizer.zero_grad()

    backbone = sum(weight.numel() for name, weight in model.named_parameters() if is_backbone(name))
    adapters = sum(weight.numel() for name, weight in trained.items() if ".adapters." in name)
    seconds = median_seconds(step, 3)
    return [seconds, count and adapters / backbone]


def time_swap(corpus, encoder):
    processor = IsoglossProcessor.from_corpus(corpus, encoder)
    clip = Clip.from_row(corpus[0])
    with tempfile.TemporaryDirectory() as folder:
        for part in (IsoglossForCTC.from_encoder(encoder, processor, tune="adapters"), processor):
            part.save_pretrained(folder)
        asr = pipeline(folder, device="cpu")
        load, swap = (
            median_seconds(lambda: pipeline(folder, device="cpu"), 5),
            median_seconds(lambda: asr.swap_adapter(folder), 15),
        )
        # Loading only maps the weights. They are read when they are first used.
        warm, first = (
            median_seconds(lambda: asr(clip), 3),
            median_seconds(lambda: pipeline(folder, device="cpu")(clip), 3),
        )
    print(
        f"swap {1000 * swap:.0f} ms; load {1000 * load:.0f} ms ({load / swap:.1f} times), "
        f"{1000 * (first - warm):.0f} ms with first use"
    )


parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("corpus")
parser.add_argument("--encoder", default=DEFAULT_ENCODER)
parser.add_argument("--part", choices=["swap", *ADAPTERS], help="only this")
parser.add_argument("--layers", type=int, help="those that are kept")
options = parser.parse_args()
if options.part in (None, "swap"):
    time_swap(load_corpus(options.corpus), options.encoder)
if options.part is None:
    stock_seconds = None
    for system in ADAPTERS:  # Each in a process of its own, for its peak memory.
        run = measure(*sys.argv, "--part", system)
        seconds, share = json.loads(run.output)
        stock_seconds = stock_seconds or seconds
        print(
            f"{system}: {seconds:.2f} s a step ({stock_seconds / seconds:.1f} times), "
            f"{run.gigabytes:.1f} GB, adapters {share:.2%}"
        )
elif options.part != "swap":
    print(json.dumps(time_steps(load_corpus(options.corpus), options.encoder, options.part, options.layers)))
