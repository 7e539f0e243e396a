"""Train an adapter for each source language over a Wav2Vec2 encoder, and fuse them for a target.

python examples/fuse_adapters.py TARGET DEV OUTPUT SOURCE... [--encoder NAME] [--epochs N]
"""

import argparse
from pathlib import Path

from isogloss import (
    IsoglossForCTC,
    IsoglossProcessor,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    load_corpus,
    pipeline,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("target")
parser.add_argument("dev")
parser.add_argument("output", type=Path)
parser.add_argument("sources", nargs="+")
parser.add_argument("--encoder", default="facebook/wav2vec2-base-960h")
parser.add_argument("--epochs", type=int, default=20)
options = parser.parse_args()


def train(model, processor, corpus, folder, dev=None):
    arguments = IsoglossTrainingArguments(str(folder), num_train_epochs=options.epochs, speeds=[1.0], save_steps=0.5)
    trainer = IsoglossTrainer(model, arguments, train_dataset=corpus, eval_dataset=dev, processing_class=processor)
    trainer.train()
    trainer.save_model()  # a few megabytes, without the encoder
    return folder


adapters = []
for number, corpus in enumerate(map(load_corpus, options.sources), 1):
    processor = IsoglossProcessor.from_corpus(corpus, encoder=options.encoder)
    model = IsoglossForCTC.from_encoder(options.encoder, processor, tune="adapters")
    adapters.append(train(model, processor, corpus, options.output / f"source-{number}"))

corpus, dev = load_corpus(options.target), load_corpus(options.dev)
processor = IsoglossProcessor.from_corpus(corpus, encoder=options.encoder)
asr = pipeline(train(IsoglossForCTC.from_adapters(adapters, processor), processor, corpus, options.output, dev))
result = asr(dev[0], output_fusion_weights=True)
print(result["text"])
print("shares:", dict(zip(asr.model.config.adapter_names, result["fusion_weights"].mean((0, 1)).tolist(), strict=True)))

asr.swap_adapter(adapters[0])  # The encoder stays loaded.
print("the first source hears:", asr(dev[0])["text"])
