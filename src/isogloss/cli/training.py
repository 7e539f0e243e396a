"""The commands that train a model: `train` and `demo`."""

import tempfile
import time
from pathlib import Path
from typing import Annotated, Literal

from typer import Option

from isogloss.cli import options as o
from isogloss.cli.recognition import describe_scores, load_pipeline
from isogloss.configuration.families import DEFAULT_ENCODER


def train(
    corpora: o.Corpora,
    output: Annotated[Path, Option("--output", "-o", metavar="DIR", help="The folder for the model.")],
    dev: Annotated[
        list[str] | None, Option(metavar="CORPUS", help="Speech to score on. By default a tenth is held out.")
    ] = None,
    text: Annotated[
        list[str] | None,
        Option(metavar="FILE", help="Written sentences or a word list in the target language. Repeatable."),
    ] = None,
    untranscribed: Annotated[
        list[str] | None,
        Option(metavar="PATH", help="A recording, folder or table of the target language without text. Repeatable."),
    ] = None,
    recipe: Annotated[
        str | None, Option(metavar="NAME|FILE", help="Settings to start from, such as a paper's.")
    ] = None,
    model: Annotated[
        Literal["ctc", "joint"] | None, Option(help="joint also names the dialect. [default: ctc]")
    ] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help=f"The pre-trained encoder. [default: {DEFAULT_ENCODER}]")
    ] = None,
    layers: Annotated[int | None, Option(metavar="K", help="How many of its layers to keep.")] = None,
    init: Annotated[
        str | None, Option(metavar="MODEL", help="Continue from an isogloss model or a stock CTC one.")
    ] = None,
    target_lang: o.TargetLang = None,
    forget: Annotated[
        bool, Option("--forget", help="Let the model of --init forget its earlier speech, as for a new language.")
    ] = False,
    tune: Annotated[
        Literal["head", "adapters", "lora", "full"] | None,
        Option(help="What trains: the head alone, or the encoder too."),
    ] = None,
    tuned_layers: Annotated[
        int | None, Option(metavar="N", help="How many layers, from the top, that reaches.")
    ] = None,
    head_share: Annotated[
        float | None, Option(help="The share of the run, at its start, in which only the head trains.")
    ] = None,
    fuse: Annotated[
        list[str] | None, Option(metavar="DIR", help="An adapter to start from and fuse. Repeatable.")
    ] = None,
    context_from: Annotated[
        str | None,
        Option(metavar="MODEL", help="Start the context layers from this model. [default: the first --fuse]"),
    ] = None,
    conditioning: Annotated[
        Literal["none", "tag", "bias"] | None, Option(help="How several languages are told apart. [default: bias]")
    ] = None,
    donor_weight: Annotated[float | None, Option(help="Batches of other languages for each of the target's.")] = None,
    donor_minutes: Annotated[
        float | None, Option(metavar="M", help="The most speech to use in other languages.")
    ] = None,
    keep_donors: Annotated[
        bool, Option("--keep-donors", help="Keep donors and sources without checking that they help the target.")
    ] = False,
    max_minutes: Annotated[float | None, Option(metavar="M", help="A time limit for the whole run.")] = None,
    epochs: Annotated[int | None, Option(metavar="N", help="A reproducible length, in passes over the speech.")] = None,
    max_steps: Annotated[int | None, Option(metavar="N", help="A reproducible length, in steps.")] = None,
    seed: Annotated[int, Option(metavar="S", help="For the first weights, the batches and the masks.")] = 0,
    greedy: Annotated[bool, Option("--greedy", help="Do not give the model a speller or an n-gram model.")] = False,
    keep_unlearned: Annotated[
        bool, Option("--keep-unlearned", help="Save the model even if it has learned nothing.")
    ] = False,
    device: o.Device = None,
    units: o.Units = None,
    letters: o.Letters = "",
    punctuation: o.Punctuation = "",
    markers: o.Markers = None,
    case: o.Case = None,
    tier: o.Tier = None,
    channel: o.Channel = None,
    exclude_overlaps: o.ExcludeOverlaps = False,
    resume: Annotated[bool, Option("--resume", help="Continue the unfinished run in the output folder.")] = False,
    overwrite: o.Overwrite = False,
    push_to_hub: Annotated[str | None, Option(metavar="REPO", help="Upload the model to a private repository.")] = None,
    public: o.Public = False,
    include_lm: o.IncludeLm = False,
) -> None:
    """Train a model. Whatever is not given is planned from the corpus, the hardware and the time limit."""
    given, started = dict(locals()), time.monotonic()
    from isogloss.workflows.recipes import make_request

    request = make_request(given.pop("corpora"), given.pop("output"), given | {"dev": dev or None})

    from isogloss.workflows.train import train

    o.quiet_libraries()
    train(request, started)


def demo(
    output: Annotated[Path | None, Option("--output", "-o", metavar="DIR", help="Keep the model here.")] = None,
    encoder: Annotated[
        str | None, Option(metavar="NAME", help="A pre-trained encoder. By default nothing is downloaded.")
    ] = None,
    device: o.Device = None,
    overwrite: o.Overwrite = False,
) -> None:
    """Train on a built-in sample of synthetic Esperanto, then evaluate and transcribe."""
    from isogloss.corpus import load_corpus
    from isogloss.inference.options import DecodingOptions
    from isogloss.workflows.demo import TEST_SET, train_demo
    from isogloss.workflows.evaluate import Evaluation

    o.quiet_libraries()
    with tempfile.TemporaryDirectory() as folder:
        model = train_demo(output or Path(folder), encoder, overwrite=overwrite, device=device)
        test = load_corpus(TEST_SET)
        asr = load_pipeline(str(model), test, device=device)
        print("Sentences of synthetic speech that the model was not trained on:")
        print(describe_scores(Evaluation(asr, test, DecodingOptions()).scores))
        for row in test.take(3):
            print(f"  said:  {row['text']}\n  heard: {asr(row)['text']}")
    print("Synthetic speech is far easier than real speech. For your own: isogloss train CORPUS -o my-model")
