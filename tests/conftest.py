import functools
import gc
import os
import shutil
import tempfile
from typing import NamedTuple

import pytest
from loopback_hub import LoopbackHub

# The Hub client reads its address once, on import. No test may reach the real one.
HUB = LoopbackHub()
os.environ.update(HF_ENDPOINT=HUB.url, HF_TOKEN="test-token", HF_HUB_DISABLE_XET="1", HF_HUB_DISABLE_TELEMETRY="1")
HUB_CACHE = tempfile.TemporaryDirectory()
os.environ.update(HF_HUB_CACHE=HUB_CACHE.name, NO_PROXY="127.0.0.1", OMP_NUM_THREADS="1", HF_UPDATE_DOWNLOAD_COUNTS="0")
for _name in ("HF_HUB_OFFLINE", "HF_HUB_ETAG_TIMEOUT", "HF_HUB_DOWNLOAD_TIMEOUT"):
    os.environ.pop(_name, None)


@pytest.fixture(scope="session", autouse=True)
def _session_cache(tmp_path_factory):
    os.environ["ISOGLOSS_CACHE"] = str(tmp_path_factory.mktemp("cache"))


@pytest.fixture(scope="module", autouse=True)
def _frozen_libraries():
    """Every `Trainer` collects garbage, which takes most of a second if it must search all that has been imported."""
    gc.collect()
    gc.freeze()


def pytest_sessionfinish():
    gc.unfreeze()  # Compiled libraries would report what is frozen as leaked.


@pytest.fixture
def cache(tmp_path, monkeypatch):
    """An empty cache of the test's own."""
    monkeypatch.setenv("ISOGLOSS_CACHE", str(tmp_path / "cache"))
    return tmp_path / "cache" / "features"


@pytest.fixture
def hub():
    HUB.repos.clear()
    return HUB


@pytest.fixture(scope="session")
def checkpoint(tmp_path_factory):
    """The folder of a tiny stock checkpoint, by family."""
    from planted import save_checkpoint

    return functools.cache(lambda family="w2v-bert": save_checkpoint(family, tmp_path_factory.mktemp(family)))


@pytest.fixture(scope="session")
def train_csv(tmp_path_factory):
    from planted import write_corpus

    return write_corpus(tmp_path_factory.mktemp("corpus"), "train", 32, margins=(0, 0.3, 0, 0.6))


@pytest.fixture(scope="session")
def dev_csv(train_csv):
    from planted import write_corpus

    return write_corpus(train_csv.parent, "dev", 6, seed=1)


@pytest.fixture(scope="session")
def donor_csv(train_csv):
    from planted import DONOR_WORDS, write_corpus

    return write_corpus(train_csv.parent, "donor", 32, seed=3, words=DONOR_WORDS, language="qab")


@pytest.fixture(scope="session")
def dialects_csv(train_csv, donor_csv):
    """One language whose southern speakers have words of their own."""
    from planted import read_table, write_table

    rows = [
        row | {"language": "qaa", "dialect": dialect, "speaker": f"{dialect}-{index % 8}"}
        for dialect, table in {"North": train_csv, "South": donor_csv}.items()
        for index, row in enumerate(read_table(table))
    ]
    return write_table(train_csv.parent / "dialects.csv", rows)


@pytest.fixture(scope="session")
def new_joint(checkpoint, dialects_csv):
    """Makes an untrained joint (model, processor)."""
    import torch

    from isogloss import IsoglossForJointASRDialect, IsoglossProcessor, load_corpus

    def make(family="tones", corpus=dialects_csv, **settings):
        processor = IsoglossProcessor.from_corpus(load_corpus(corpus), checkpoint(family))
        torch.manual_seed(0)
        sizes = {
            "context_size": 32,
            "context_layers": 2,
            "projection_size": 16,
            "dialect_size": 16,
            "conformer_layers": 2,
        }
        sizes |= dict.fromkeys([f"{block}_feed_forward" for block in ("conformer", "decoder", "feedback")], 32)
        return IsoglossForJointASRDialect.from_encoder(checkpoint(family), processor, 1, **sizes | settings), processor

    return make


@pytest.fixture(scope="session")
def quick_recipe(tmp_path_factory):
    """Settings with which the "tones" encoder learns in seconds."""
    path = tmp_path_factory.mktemp("recipe") / "quick.yaml"
    noise = "dropout: 0, mix_dropout: 0, channel_mask_prob: 0, time_mask_prob: 0"
    path.write_text(
        f"config: {{context_size: 48, context_layers: 2, context_kernel: 3, {noise}}}\n"
        "arguments: {learning_rate: 8e-3, speeds: [1], batch_seconds: 6, bf16: false, save_steps: 0.5}\n"
    )
    return path


@pytest.fixture(scope="session")
def small_recipe(tmp_path_factory):
    """The default settings with a small head, for runs that need not learn."""
    path = tmp_path_factory.mktemp("recipe") / "small.yaml"
    path.write_text("config: {context_size: 16, context_layers: 1}\n")
    return path


@pytest.fixture(scope="session")
def new_model(checkpoint, train_csv):
    """Makes an untrained (model, processor) for the planted corpus."""
    import torch

    from isogloss import IsoglossForCTC, IsoglossProcessor, load_corpus

    def make(family="w2v-bert", num_layers=2, seed=0, babbling=False, corpus=train_csv, **settings):
        processor = IsoglossProcessor.from_corpus(load_corpus(corpus), checkpoint(family))
        torch.manual_seed(seed)
        settings = {"context_size": 48, "context_layers": 2} | settings
        model = IsoglossForCTC.from_encoder(checkpoint(family), processor, num_layers, **settings)
        if babbling:  # A new model writes only blanks.
            model.lm_head.bias.data.zero_()
        return model, processor

    return make


@pytest.fixture(scope="session")
def trained(tmp_path_factory, new_model, train_csv, dev_csv):
    """The folder of a model that has learned the planted language."""
    from planted import RANDOM_WORDS, write_corpus

    from isogloss.workflows.request import TrainingRequest
    from isogloss.workflows.train import train

    folder = tmp_path_factory.mktemp("trained")
    # Words of random letters, and a narrow context, make it write what it hears rather than the words it knows.
    letters = write_corpus(folder, "letters", 96, seed=2, words=RANDOM_WORDS, margins=(0, 0.2, 0, 0.5, 0, 0.8))
    for part in new_model("tones", num_layers=1, context_size=64, context_kernel=3, time_mask_prob=0):
        part.save_pretrained(folder / "start")
    return train(
        TrainingRequest([train_csv, letters], folder / "model", dev_csv, init=str(folder / "start"), epochs=50)
    )


@pytest.fixture(scope="module")
def browser():
    from playwright.sync_api import sync_playwright

    if not (path := shutil.which("chromium") or shutil.which("google-chrome")):
        pytest.skip("Chromium is not installed.")
    with sync_playwright() as playwright:
        yield playwright.chromium.launch(executable_path=path)


class Result(NamedTuple):
    status: int
    out: str
    err: str


@pytest.fixture
def run(capsys):
    """Runs the command line in this process."""
    from isogloss.cli import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as exit_info:
            main([str(argument) for argument in arguments])
        return Result(exit_info.value.code, *capsys.readouterr())

    return run
