"""Train one model on a target language and a donor, with a language bias, over a Wav2Vec2 encoder.

python examples/train_bilingual.py CODE=TARGET CODE=DONOR DEV OUTPUT [--encoder NAME] [--layers K] [--epochs N]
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
parser.add_argument("paths", nargs=4, metavar="PATH")
parser.add_argument("--encoder", default="facebook/wav2vec2-base-960h")
parser.add_argument("--layers", type=int, default=6)
parser.add_argument("--epochs", type=int, default=30)
options = parser.parse_args()
target, donor, dev, output = options.paths

corpus, dev = load_corpus([target, donor]), load_corpus(dev)  # The first language is the target.
processor = IsoglossProcessor.from_corpus(corpus, encoder=options.encoder)
model = IsoglossForCTC.from_encoder(options.encoder, processor, options.layers, conditioning="bias")
arguments = IsoglossTrainingArguments(output, num_train_epochs=options.epochs, donor_weight=1.0)
trainer = IsoglossTrainer(model, arguments, train_dataset=corpus, eval_dataset=dev, processing_class=processor)
trainer.train()
trainer.save_model()
print(trainer.evaluate())

asr = pipeline(output)
print("predicted:", asr(dev[0]))
print("given:", asr(dev[0], language=processor.languages[0]))
