"""How much work a model's drafts leave: confidence, segments, speakers, capitals and punctuation, and search.

    python benchmarks/drafts.py joined MODEL TRAIN TEST
    python benchmarks/drafts.py unlike MODEL CORPUS...
    python benchmarks/drafts.py time MODEL TEST
    python benchmarks/drafts.py style TRAIN TEST

`joined` joins the clips of TEST into recordings of two to four speakers. `unlike` takes speech in other languages,
or music. `style` needs no model: it restores the capitals and punctuation of the true words.
"""

import argparse
import time
from collections import Counter, defaultdict
from dataclasses import dataclass, replace
from itertools import cycle, islice, pairwise

import numpy as np
from rapidfuzz import process
from rapidfuzz.distance import Levenshtein
from scipy.optimize import linear_sum_assignment
from sklearn.metrics import roc_auc_score
from sklearn.metrics.cluster import contingency_matrix

import isogloss
from isogloss.corpus.drafts.notes import UNSURE
from isogloss.corpus.writers.annotations import phrases_of
from isogloss.decoding.alignment.aligner import align
from isogloss.decoding.confidence import matching
from isogloss.decoding.decoder import Decoder
from isogloss.inference.drafting.style import Style, tokens_of
from isogloss.processing.audio import SAMPLING_RATE, Clip
from isogloss.processing.normalizer import Normalizer
from isogloss.workflows.transcribe import gather_inputs

JOINS = ("with pauses", "end to end", "trimmed")
MARGIN = 0.15  # seconds that a trimmed clip keeps before and after its words
TOLERANCE = 0.25  # seconds
HITS = 50


@dataclass
class Utterance:
    """A clip, with its words as the model aligns them."""

    samples: np.ndarray
    text: str
    speaker: str
    words: tuple


def read_utterances(asr, corpus):
    rows = list(isogloss.load_corpus(corpus))
    samples = [Clip.from_row(row).load() for row in rows]
    logits = asr.logits(samples, SAMPLING_RATE)
    spelling = asr.processor.alphabet, asr.processor.normalizer, asr.frame_seconds
    words = [align(own, row["text"], *spelling).words for own, row in zip(logits, rows, strict=True)]
    parts = zip(samples, rows, words, strict=True)
    return [Utterance(sound, row["text"], row["speaker"], timed) for sound, row, timed in parts], logits


def conversations(utterances):
    """The utterances in groups of three, two and four speakers in turn, each in a random order."""
    generator = np.random.default_rng(0)
    speakers = iter(dict.fromkeys(one.speaker for one in utterances))
    for size in cycle((3, 2, 4)):
        group = set(islice(speakers, size))
        if not group:
            return
        own = [one for one in utterances if one.speaker in group]
        yield [own[index] for index in generator.permutation(len(own))]


def join(utterances, how):
    """One recording's samples, and the utterances with their words' times in it."""
    generator, parts, placed, seconds = np.random.default_rng(0), [], [], 0.0
    for one in utterances:
        start, end = 0.0, len(one.samples) / SAMPLING_RATE
        if how == "trimmed":
            start, end = max(one.words[0].start - MARGIN, 0), one.words[-1].end + MARGIN
        pause = generator.uniform(0.3, 1.0) if how == "with pauses" else 0
        hiss = generator.normal(0, 0.001, int(pause * SAMPLING_RATE))
        parts.append(np.concatenate([one.samples[int(start * SAMPLING_RATE) : int(end * SAMPLING_RATE)], hiss]))
        placed.append(replace(one, words=tuple(word.shifted(seconds - start) for word in one.words)))
        seconds += len(parts[-1]) / SAMPLING_RATE
    return np.concatenate(parts, dtype=np.float32), placed


def calibration_error(confidences, right, weights=None):
    """The mean gap between confidence and accuracy, over ten bins."""
    weights = np.ones(len(right)) if weights is None else weights
    bins = np.minimum(10 * confidences, 9).astype(int)
    return np.abs(np.bincount(bins, weights * (confidences - right))).sum() / weights.sum()


def describe_confidence(confidences, right):
    confidences, right = np.array(confidences), np.array(right)
    marked = confidences < UNSURE
    return (
        f"{len(right)} words, {1 - right.mean():.1%} wrong; AUC {roc_auc_score(right, confidences):.3f}; calibration "
        f"error {calibration_error(confidences, right):.1%}; unsure has recall {marked[~right].mean():.1%} at "
        f"precision {(~right[marked]).sum() / max(marked.sum(), 1):.1%}"
    )


def boundary_counts(spans, placed):
    """The true boundaries that a cut between `spans` falls at, the cuts, and the true boundaries."""
    cuts = np.array([(before[1] + after[0]) / 2 for before, after in pairwise(spans)])
    pauses = [(before.words[-1].end, after.words[0].start) for before, after in pairwise(placed)]
    found = sum(((start - TOLERANCE <= cuts) & (cuts <= end + TOLERANCE)).any() for start, end in pauses)
    return np.array([found, len(cuts), len(pauses)])


def speaker_counts(words, placed):
    """The words with the right speaker under the best pairing, with the right name, and with a wrong one."""
    changes = [(before.words[-1].end + after.words[0].start) / 2 for before, after in pairwise(placed)]
    true = [placed[index].speaker for index in np.searchsorted(changes, [word.start for word in words])]
    table = contingency_matrix(true, [word.speaker for word in words])
    named = [word.speaker == name for word, name in zip(words, true, strict=True) if "speaker-" not in word.speaker]
    return np.array([table[linear_sum_assignment(-table)].sum(), sum(named), len(named) - sum(named)])


def style_errors(written, reference, normalizer):
    """Capitals and marks that are missing, wrong or too many, once the words are aligned."""
    ours, true = tokens_of(written, normalizer), tokens_of(reference, normalizer)
    errors = 0
    for block in Levenshtein.opcodes([token.word for token in ours], [token.word for token in true]):
        sides = ours[block.src_start : block.src_end], true[block.dest_start : block.dest_end]
        left, right = ([(token.form != token.word, token.mark) for token in side] for side in sides)
        plain = [(False, "")] * max(len(left), len(right))
        errors += sum((a[0] != b[0]) + (a[1] != b[1]) for a, b in zip(left or plain, right or plain, strict=True))
    return errors


def measure_drafts(asr, recordings, drafts):
    normalizer = asr.processor.normalizer
    confidences, right, segments, counts = [], [], [], defaultdict(int)
    for (_, placed), draft in zip(recordings, drafts, strict=True):
        reference = " ".join(one.text for one in placed)
        own = matching([word.word for word in draft.words], [token.word for token in tokens_of(reference, normalizer)])
        confidences += [word.confidence for word in draft.words]
        right += own.tolist()
        shares = np.split(own, np.cumsum([segment.word_count for segment in draft.segments])[:-1])
        segments += [
            (one.confidence, share.mean(), len(share)) for one, share in zip(draft.segments, shares, strict=True)
        ]
        counts["segments"] += boundary_counts(draft.segments, placed)
        at_pauses = [phrase.segment for phrase in phrases_of(replace(draft, segments=()))]
        counts["cuts at every pause of 0.5 s"] += boundary_counts(at_pauses, placed)
        counts["speakers"] += speaker_counts(draft.words, placed)
        counts["counted"] += len({word.speaker for word in draft.words}) == len({one.speaker for one in placed})
        counts["style"] += np.array([style_errors(text, reference, normalizer) for text in (draft.text, draft.written)])
    print(f"  confidence: {describe_confidence(confidences, right)}")
    print(f"  calibration error of segments: {calibration_error(*np.array(segments).T):.1%}")
    for name in ("segments", "cuts at every pause of 0.5 s"):
        found, cuts, true = counts[name]
        print(f"  {name}: F1 {2 * found / (cuts + true):.3f} ({found} of {true} boundaries, in {cuts} cuts)")
    paired, named, misnamed = counts["speakers"] / len(right)
    print(f"  speakers: {paired:.1%} of words; rightly named {named:.1%}, wrongly {misnamed:.1%}", end="; ")
    print(f"the right number in {counts['counted']} of {len(drafts)} recordings")
    print("  errors in capitals and punctuation: {} with none written, {} as written".format(*counts["style"]))
    print(f"  reported as unfamiliar: {sum(draft.unfamiliar for draft in drafts)} of {len(drafts)}")


def average_precision(hits, places):
    """`hits` are (recording, start, end), best first, and `places` the same for where the word is spoken."""
    left, precisions = list(places), []
    for rank, (recording, start, end) in enumerate(hits, 1):
        middle = (start + end) / 2
        found = [one for one in left if one[0] == recording and one[1] - TOLERANCE <= middle <= one[2] + TOLERANCE]
        if found:
            left.remove(found[0])
            precisions.append((len(precisions) + 1) / rank)
    return sum(precisions) / len(places)


def fuzzy_search(word, runs):
    """The runs of a draft's words that are spelled most like `word`, without overlap."""
    hits = []
    for *_, index in process.extract(word, [run[0] for run in runs], scorer=Levenshtein.normalized_distance, limit=500):
        recording, start, end = runs[index][1:]
        if not any(recording == other and start < stop and first < end for other, first, stop in hits):
            hits.append((recording, start, end))
    return hits[:HITS]


def measure_search(asr, train, recordings, drafts):
    normalizer, alphabet = asr.processor.normalizer, asr.processor.alphabet
    known = {word for text in isogloss.load_corpus(train)["text"] for word in normalizer(text).split()}
    places = defaultdict(list)
    for index, (_, placed) in enumerate(recordings):
        for word in (word for one in placed for word in one.words):
            text = normalizer(word.word)
            if text not in known and alphabet.encode(text):
                places[text].append((index, word.start, word.end))
    runs = [
        ("".join(word.word for word in run), index, run[0].start, run[-1].end)
        for index, draft in enumerate(drafts)
        for first in range(len(draft.words))
        for run in (draft.words[first : first + length] for length in (1, 2, 3))
    ]
    sounds, by_sound = [samples for samples, _ in recordings], defaultdict(list)
    for hit in asr.find(sounds, places, limit=HITS, sampling_rate=SAMPLING_RATE):
        by_sound[hit["word"]].append((hit["input"], hit["start"], hit["end"]))
    ours = np.mean([average_precision(by_sound[word], own) for word, own in places.items()])
    fuzzy = np.mean([average_precision(fuzzy_search(word, runs), own) for word, own in places.items()])
    print(f"  find, {len(places)} words that training lacks: MAP {ours:.3f}; fuzzy search of the draft {fuzzy:.3f}")

    hours = sum(map(len, sounds)) / SAMPLING_RATE / 3600
    copies, word = int(np.ceil(1 / hours)), sorted(places, key=len)[len(places) // 2]
    started = time.process_time()
    asr.find(sounds * copies, word, sampling_rate=SAMPLING_RATE)
    print(f"  a second search, in {hours * copies:.1f} hours: {time.process_time() - started:.2f} s")


def uncalibrated(asr):
    """The model's decoder, with the mean probability of a word's letters as its confidence."""
    own = asr.decoder()
    return Decoder(own.alphabet, asr.processor.normalizer, lm=own.lm, settings=own.settings)


def joined(model, train, test):
    asr = isogloss.pipeline(model)
    utterances, logits = read_utterances(asr, test)
    references = [[token.word for token in tokens_of(one.text, asr.processor.normalizer)] for one in utterances]
    for name, decoder in {"letters' probabilities": uncalibrated(asr), "calibrated": asr.decoder()}.items():
        heard = [one.words for one in decoder.decode(logits, asr.frame_seconds)]
        right = [matching([word.word for word in own], true) for own, true in zip(heard, references, strict=True)]
        confidences = [word.confidence for own in heard for word in own]
        print(f"Single clips, {name}: {describe_confidence(confidences, np.concatenate(right))}")
    for how in JOINS:
        recordings = [join(group, how) for group in conversations(utterances)]
        drafts = list(asr.transcribe([own for own, _ in recordings], sampling_rate=SAMPLING_RATE, speakers="auto"))
        print(f"Joined {how}, in {asr.precision}:", flush=True)
        measure_drafts(asr, recordings, drafts)
        if how == "end to end":
            measure_search(asr, train, recordings, drafts)


def unlike(model, corpora):
    asr = isogloss.pipeline(model)
    for corpus in corpora:
        counts = Counter()
        for draft in asr.transcribe(gather_inputs([corpus], None, None)):
            counts.update(rows=1, seconds=draft.end - draft.start, words=len(draft.words), unfamiliar=draft.unfamiliar)
            counts.update(unsure=sum(word.confidence < UNSURE for word in draft.words), empty=not draft.words)
        print(f"{corpus}: {', '.join(f'{name} {count:.0f}' for name, count in counts.items())}", flush=True)


def timing(model, test):
    asr = isogloss.pipeline(model)
    samples = np.concatenate([Clip.from_row(row).load() for row in isogloss.load_corpus(test)])
    clip, plain = Clip.of(samples, rate=SAMPLING_RATE), uncalibrated(asr)
    jobs = {
        "plain": lambda: list(asr.recognizer.transcribe([clip], lambda _: plain)),
        "default": lambda: asr(clip),
        "with speakers": lambda: asr(clip, speakers="auto"),
    }
    seconds = defaultdict(list)
    for name, job in [*jobs.items()] * 3:
        started = time.process_time()
        job()
        seconds[name].append(time.process_time() - started)
    for name, own in seconds.items():
        more = min(own) / min(seconds["plain"]) - 1
        print(f"{name}: {min(own):.2f} s of the processor for {len(samples) / SAMPLING_RATE:.0f} s ({more:+.0%})")


def style(train, test):
    normalizer = Normalizer()
    learned = Style.learn(isogloss.load_corpus(train)["text"][:], normalizer)
    errors = np.zeros(2, int)
    for text in isogloss.load_corpus(test)["text"]:
        words = [token.word for token in tokens_of(text, normalizer)]
        errors += [style_errors(" ".join(own), text, normalizer) for own in (words, learned.write(words))]
    print("Errors in capitals and punctuation: {} with none written, {} as written".format(*errors))


def main(arguments=None):
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    commands = parser.add_subparsers(required=True)
    jobs = {"joined": (joined, "model train test"), "unlike": (unlike, "model corpora")}
    jobs |= {"time": (timing, "model test"), "style": (style, "train test")}
    for name, (job, parameters) in jobs.items():
        command = commands.add_parser(name)
        command.set_defaults(job=job)
        for parameter in parameters.split():
            command.add_argument(parameter, nargs="+" if parameter == "corpora" else None)
    given = vars(parser.parse_args(arguments))
    given.pop("job")(**given)


if __name__ == "__main__":
    main()
