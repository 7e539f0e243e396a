"""Saving for others: the one way in which files reach the Hub, and the stub behind `trust_remote_code`."""

from __future__ import annotations

import logging
import os
import tempfile
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

from isogloss.errors import IsoglossError

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

logger = logging.getLogger(__name__)

STUB_MODULE = "auto_isogloss"
STUB = '''"""Lets Transformers load this model with `trust_remote_code=True`. The code is in the isogloss package."""

from isogloss import IsoglossConfig, IsoglossFeatureExtractor, IsoglossForCTC, IsoglossProcessor, IsoglossTokenizer
from isogloss import IsoglossForJointASRDialect, IsoglossJointConfig
'''

PLAN_FILE = "plan.json"
BACKBONE_FILE = "_backbone.json"  # A plain `Trainer` does not push a name that starts so.
# The first language's n-gram model and its weights, and those of the second and later ones.
LM_FILES = ("lm.arpa", "lm-[0-9]*.arpa")
LM_SETTINGS_FILES = ("lm.json", "lm-[0-9]*.json")

# Everything that a model folder may publish. None of it holds a transcript, a speaker or a path.
MODEL_FILES = (
    "README.md",
    "alphabet.json",
    "config.json",
    "model.safetensors",
    "model.safetensors.index.json",
    "model-*-of-*.safetensors",
    "preprocessor_config.json",
    "processor_config.json",
    "tokenizer_config.json",
    f"{STUB_MODULE}.py",
    PLAN_FILE,
)
MATRIX_FILE = "pronunciations.safetensors"
MATRIX_SETTINGS_FILE = "pronunciations.json"
# A pronunciation matrix. Of its corpus it holds only single characters.
MATRIX_FILES = (MATRIX_FILE, MATRIX_SETTINGS_FILE)
# An n-gram model spells out the training text, and a local backbone is found by its path, so they stay behind.
PRIVATE_FILES = (*LM_FILES, *LM_SETTINGS_FILES, BACKBONE_FILE)


def lm_files(language: int) -> tuple[str, str]:
    """The n-gram model and the weights of the language with this id. A language's own name may not suit a file."""
    stem = f"lm-{language + 1}" if language else "lm"
    return f"{stem}.arpa", f"{stem}.json"


def auto_reference(cls: type) -> str:
    """How `auto_map` names one of our classes."""
    return f"{STUB_MODULE}.{cls.__name__}"


def hub_name(name_or_path: str | os.PathLike[str]) -> str | None:
    """`name_or_path` if it names a Hub repository. A local path is private, so it gives `None`."""
    return None if Path(name_or_path).exists() else str(name_or_path)


def prepare_repository(repo_id: str, *, public: bool = False, token: str | bool | None = None) -> str:
    """Create the repository if need be, privately unless `public`, and return its full name.

    Raises:
        IsoglossError: The repository is already public and `public` was not asked for, or the Hub refuses.
    """
    from huggingface_hub import HfApi

    api = HfApi(token=token)
    with _hub_errors(repo_id):
        repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
        if public or api.model_info(repo_id).private:
            return repo_id
    raise IsoglossError(
        f"{repo_id} is a public repository, so nothing was uploaded. To publish there, pass --public "
        "(in Python, private=False). Otherwise choose a new name."
    )


def push_folder(
    folder: str | os.PathLike[str],
    repo_id: str,
    *,
    public: bool = False,
    token: str | bool | None = None,
    commit_message: str | None = None,
    **commit_options: Any,
) -> CommitInfo:
    """Upload the listed files of a model or matrix, and no others. `commit_options` go to `create_commit`."""
    from huggingface_hub import CommitOperationAdd, HfApi

    repo_id = prepare_repository(repo_id, public=public, token=token)
    if Path(folder, BACKBONE_FILE).exists():
        logger.warning(
            f"This adapter's encoder is a local folder, which is not uploaded. Whoever loads {repo_id} needs a copy "
            "of it, and ISOGLOSS_BACKBONE set to that copy."
        )
    files = [path for pattern in (*MODEL_FILES, *MATRIX_FILES) for path in sorted(Path(folder).glob(pattern))]
    operations = [CommitOperationAdd(path.name, path) for path in files]
    api = HfApi(token=token)
    with _hub_errors(repo_id):
        revision = commit_options.get("revision")
        if revision and not revision.startswith("refs/pr"):
            api.create_branch(repo_id, branch=revision, exist_ok=True)
        message = commit_message or "Upload with isogloss"
        return api.create_commit(repo_id, operations, commit_message=message, **commit_options)


@contextmanager
def _hub_errors(repo_id: str) -> Iterator[None]:
    from huggingface_hub.errors import HfHubHTTPError, HFValidationError
    from huggingface_hub.utils import httpx

    try:
        yield
    except (HfHubHTTPError, HFValidationError, httpx.TransportError) as error:
        raise IsoglossError(
            f"Cannot push to {repo_id}: {error}\nCheck the name and the connection, and log in with `hf auth login`."
        ) from error


class Shareable:
    """Gives a Transformers class isogloss's rules for saving and pushing. It goes first among the bases."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing. Transformers would otherwise copy this package's source into every folder it saves."""

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Save as Transformers does, with the stub that `auto_map` points to. A push follows `push_to_hub`'s rules."""
        push = kwargs.pop("push_to_hub", False)
        repo_id = kwargs.pop("repo_id", None) or Path(save_directory).resolve().name
        public = kwargs.pop("private", None) is False
        message = kwargs.pop("commit_message", None)
        saved = super().save_pretrained(save_directory, *args, **kwargs)  # type: ignore[misc]
        Path(save_directory, f"{STUB_MODULE}.py").write_text(STUB, encoding="utf-8")
        if push:
            push_folder(save_directory, repo_id, public=public, token=kwargs.get("token"), commit_message=message)
        return saved

    def push_to_hub(self, repo_id: str, *, private: bool | None = None, **options: Any) -> CommitInfo:
        """Upload to a private repository. Only `private=False` makes a public one, or writes to one that exists.

        `options` are `token`, `commit_message`, `commit_description`, `revision`, `create_pr` and `max_shard_size`.
        """
        sharding = {key: options.pop(key) for key in ["max_shard_size"] if key in options}
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, **sharding)
            return push_folder(folder, repo_id, public=private is False, **options)
