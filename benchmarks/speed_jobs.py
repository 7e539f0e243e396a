"""The jobs that speed.py times, each in a process of its own: `python speed_jobs.py JOB ARGUMENT...`.

Each prints the seconds of its work alone, without imports or loading, and any texts. The stock jobs are given decoded
samples, since the stock stack cannot read these files without FFmpeg; ours read the files inside the timed part.
"""

import json
import sys
import tempfile
import time

import numpy as np
import torch
import transformers as tf

PRECISIONS = {"default": {}, "float32": {"exact": True}, "int8": {"int8": True}}


def timed(action):
    started = time.perf_counter()
    result = action()
    return {"seconds": time.perf_counter() - started, "texts": result if isinstance(result, list) else None}


def decoded(table):
    """The samples and texts that speed.py saved beside a table."""
    with np.load(f"{table}.npz") as saved:
        return [saved[f"arr_{row}"] for row in range(len(saved["texts"]))], saved["texts"].tolist()


def stock_pipeline(model, table):
    asr, (clips, _) = tf.pipeline("automatic-speech-recognition", model, device="cpu"), decoded(table)
    return timed(lambda: [result["text"] for result in asr(clips)])


def our_pipeline(model, table, precision):
    import isogloss

    asr, corpus = isogloss.pipeline(model, device="cpu", **PRECISIONS[precision]), isogloss.load_corpus(table)
    return timed(lambda: [result["text"] for result in asr(corpus, greedy=True)])


@torch.inference_mode()
def stock_encoder(encoder, table, layers):
    model = tf.AutoModel.from_pretrained(encoder, num_hidden_layers=int(layers))
    extractor, (clips, _) = tf.AutoFeatureExtractor.from_pretrained(encoder), decoded(table)

    def encode(clip):
        return len(model(**extractor(clip, sampling_rate=16000, return_tensors="pt"))[0])

    encode(clips[0])
    return timed(lambda: sum(map(encode, clips)))


def our_encoder(encoder, table, layers, precision):
    import isogloss
    from isogloss.features.store import bare_encoder

    asr = isogloss.pipeline(*bare_encoder(encoder, int(layers)), device="cpu", **PRECISIONS[precision])
    corpus = isogloss.load_corpus(table)
    asr.logits(corpus[0])  # The weights are packed on first use, which counts as loading.
    return timed(lambda: len(asr.logits(corpus)))


def stock_training(model, table, epochs):
    """As the usual notebooks do: frozen convolutions, batches of 8, float32."""
    processor, (clips, texts) = tf.AutoProcessor.from_pretrained(model), decoded(table)
    model = tf.AutoModelForCTC.from_pretrained(model, ctc_loss_reduction="mean", ctc_zero_infinity=True)
    torch.nn.init.uniform_(model.base_model.masked_spec_embed)  # The checkpoint may lack it.
    model.freeze_feature_encoder()

    def collate(rows):
        audio, text = zip(*rows, strict=True)
        batch = processor(list(audio), sampling_rate=16000, padding=True, return_tensors="pt")
        labels = processor.tokenizer([one.upper() for one in text], padding=True, return_tensors="pt")
        return {**batch, "labels": labels.input_ids.masked_fill(labels.attention_mask == 0, -100)}

    with tempfile.TemporaryDirectory() as folder:
        options = {"num_train_epochs": int(epochs), "save_strategy": "no", "remove_unused_columns": False}
        arguments = tf.TrainingArguments(folder, use_cpu=True, disable_tqdm=True, **options)
        return timed(tf.Trainer(model, arguments, collate, list(zip(clips, texts, strict=True))).train)


def our_training(model, table, epochs):
    import isogloss

    corpus = isogloss.load_corpus(table)
    processor = isogloss.IsoglossProcessor.from_pretrained(model).extended(corpus)
    model = isogloss.IsoglossForCTC.from_pretrained(model)
    model.adapt_to(processor)
    with tempfile.TemporaryDirectory() as folder:
        options = {"num_train_epochs": int(epochs), "save_strategy": "no", "speeds": [1.0], "learning_rate": 5e-5}
        arguments = isogloss.IsoglossTrainingArguments(folder, use_cpu=True, disable_tqdm=True, **options)
        return timed(isogloss.IsoglossTrainer(model, arguments, None, corpus, None, processor).train)


if __name__ == "__main__":
    tf.logging.set_verbosity_error()
    tf.logging.disable_progress_bar()
    print(json.dumps(globals()[sys.argv[1]](*sys.argv[2:])))
