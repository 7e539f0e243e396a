"""Train a model that transcribes and names the dialect, over a Wav2Vec2 encoder. The rows need a dialect column.

python examples/train_joint.py TRAIN DEV OUTPUT [--encoder NAME] [--layers K] [--epochs N]
"""

import argparse

from isogloss import (
    IsoglossForJointASRDialect,
    IsoglossProcessor,
    IsoglossTrainer,
    IsoglossTrainingArguments,
    load_corpus,
    pipeline,
)

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs=3, metavar="PATH")
parser.add_argument("--encoder", default="facebook/wav2vec2-base-960h")
parser.add_argument("--layers", type=int, default=6)
parser.add_argument("--epochs", type=int, default=30)
options = parser.parse_args()
train, dev = map(load_corpus, options.paths[:2])

processor = IsoglossProcessor.from_corpus(train, encoder=options.encoder)
model = IsoglossForJointASRDialect.from_encoder(options.encoder, processor, options.layers, system="asr-bn-rob")
arguments = IsoglossTrainingArguments(options.paths[2], num_train_epochs=options.epochs)
trainer = IsoglossTrainer(model, arguments, train_dataset=train, eval_dataset=dev, processing_class=processor)
trainer.train()
trainer.save_model()
print(trainer.evaluate())
print(pipeline(options.paths[2])(dev[0], search="joint"))
