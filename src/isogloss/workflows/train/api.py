"""`isogloss.train`: the `train` command as a function."""

import logging
import os
from collections.abc import Sequence
from contextlib import nullcontext
from pathlib import Path
from typing import Any

from isogloss.corpus.loading import Source
from isogloss.messages import showing_messages
from isogloss.workflows.recipes import make_request
from isogloss.workflows.train import job


def train(corpora: Source | Sequence[Source], output: str | os.PathLike[str], **options: Any) -> Path:
    """Plan a run, train, score the saved model and put it in the folder `output`, which is returned.

    It reports on standard error, unless the program has set up logging.

    Args:
        corpora: Anything that `load_corpus` reads.
        output: The folder for the model.
        options: Those of the `train` command, such as `dev`, `encoder`, `init` or `max_minutes`. They are the fields
            of `TrainingRequest`, and the plan chooses whatever is left out.
    """
    request = make_request(corpora, output, options)
    with nullcontext() if logging.getLogger("isogloss").hasHandlers() else showing_messages():
        return job.train(request)
