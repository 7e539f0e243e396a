"""Train with `IsoglossTrainer`, then transcribe with the saved model.

python examples/train_with_trainer.py TRAIN DEV OUTPUT [--encoder NAME] [--layers K] [--epochs N]
"""

import argparse

from isogloss import (
    IsoglossForCTC,
    IsoglossProcessor,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    load_corpus,
    pipeline,
)

parser = argparse.ArgumentParser(description=__doc__)
for name in ("train", "dev", "output"):
    parser.add_argument(name)
parser.add_argument("--encoder", default="facebook/w2v-bert-2.0")
parser.add_argument("--layers", type=int, default=6)
parser.add_argument("--epochs", type=int, default=40)
options = parser.parse_args()

train, dev = load_corpus(options.train), load_corpus(options.dev)
processor = IsoglossProcessor.from_corpus(train, encoder=options.encoder)
model = IsoglossForCTC.from_encoder(options.encoder, processor, num_layers=options.layers)
arguments = IsoglossTrainingArguments(options.output, num_train_epochs=options.epochs)
trainer = IsoglossTrainer(model, arguments, train_dataset=train, eval_dataset=dev, processing_class=processor)
trainer.train()
trainer.save_model()

print(pipeline(options.output)(dev[0], return_timestamps="word"))
