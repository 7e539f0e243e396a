"""Train with Transformers' own `Trainer`. It has no feature cache, so the encoder runs in every epoch.

python examples/train_with_plain_trainer.py TRAIN DEV OUTPUT [--encoder NAME] [--layers K] [--epochs N]
"""

import argparse

import evaluate
from transformers import Trainer, TrainingArguments

from isogloss import IsoglossCollator, IsoglossForCTC, IsoglossProcessor, load_corpus
from isogloss.evaluation.hf_metrics import CER, WER

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("paths", nargs=3, metavar="PATH")
parser.add_argument("--encoder", default="facebook/w2v-bert-2.0")
parser.add_argument("--layers", type=int, default=6)
parser.add_argument("--epochs", type=int, default=15)
options = parser.parse_args()
train, dev = map(load_corpus, options.paths[:2])

processor = IsoglossProcessor.from_corpus(train, encoder=options.encoder)
metrics = evaluate.combine([CER(), WER()])


def compute_metrics(prediction):
    hypotheses = processor.batch_decode(prediction.predictions)
    references = [processor.normalizer(row["text"], row.get("language")) for row in dev]
    return metrics.compute(predictions=hypotheses, references=references)


trainer = Trainer(
    IsoglossForCTC.from_encoder(options.encoder, processor, num_layers=options.layers),
    TrainingArguments(options.paths[2], num_train_epochs=options.epochs, learning_rate=3e-3, warmup_steps=0.1),
    data_collator=IsoglossCollator(processor),
    train_dataset=train,
    eval_dataset=dev,
    processing_class=processor,
    compute_metrics=compute_metrics,
    preprocess_logits_for_metrics=lambda logits, _: logits.argmax(-1),
)
trainer.train()
trainer.save_model()
print(trainer.evaluate())
