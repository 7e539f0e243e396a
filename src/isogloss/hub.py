"""Saving for others: the one way in which files reach the Hub, and the stub behind `trust_remote_code`."""

import json
import logging
import os
import tempfile
from collections.abc import Iterable, Iterator, Mapping
from contextlib import ExitStack, contextmanager, suppress
from fnmatch import fnmatchcase
from pathlib import Path
from typing import TYPE_CHECKING, Any

from safetensors import SafetensorError, safe_open

from isogloss.errors import IsoglossError
from isogloss.saving import staging

if TYPE_CHECKING:
    from huggingface_hub import CommitInfo

logger = logging.getLogger(__name__)

STUB_MODULE = "auto_isogloss"
STUB = '''"""Lets Transformers load this model with `trust_remote_code=True`. The code is in the isogloss package."""

from isogloss import IsoglossConfig, IsoglossFeatureExtractor, IsoglossForCTC, IsoglossProcessor, IsoglossTokenizer
from isogloss import IsoglossForJointASRDialect, IsoglossJointConfig
'''

PLAN_FILE = "plan.json"
HISTORY_FILE = "history.json"
SPARE_HISTORY_FILE = "isogloss-history.json"  # in a folder where the user has a history.json of their own
# A plain `Trainer` pushes every file of its folder, except those whose names start with an underscore.
BACKBONE_FILE = "_backbone.json"
# The first language's n-gram model, its LSTM and their weights, and those of the second and later ones.
LSTM_SUFFIX = ".safetensors"
LM_FILES = tuple(f"{stem}{suffix}" for stem in ("_lm", "_lm-[0-9]*") for suffix in (".arpa", LSTM_SUFFIX))
LM_SETTINGS_FILES = ("_lm.json", "_lm-[0-9]*.json")
DRAFTING_FILE = "isogloss-drafting.json"  # the weights of confidence, and the usual length of an utterance
STYLE_FILE, VOICES_FILE = "_style.json", "_voices.json"
_WEIGHT_FILES = ("model.safetensors", "model.safetensors.index.json", "model-*-of-*.safetensors")
# What a save of weights leaves stale unless it writes them again, and what only other weights make untrue.
_OF_THE_SAVE = (*_WEIGHT_FILES, BACKBONE_FILE, SPARE_HISTORY_FILE)
OF_THE_WEIGHTS = (*_OF_THE_SAVE, PLAN_FILE, HISTORY_FILE, *LM_SETTINGS_FILES, DRAFTING_FILE, STYLE_FILE, VOICES_FILE)
# Users have files of these names too, and ours have these keys.
_OUR_KEYS = {PLAN_FILE: {"run", "dev"}, HISTORY_FILE: {"trained", "held_out"}}

ALPHABET_FILE = "alphabet.json"
_PROCESSOR_FILES = (ALPHABET_FILE, "preprocessor_config.json", "processor_config.json", "tokenizer_config.json")

# Everything that a model folder may publish. None of it holds a transcript, a speaker or a path.
MODEL_FILES = (
    "README.md",
    "config.json",
    *_WEIGHT_FILES,
    *_PROCESSOR_FILES,
    f"{STUB_MODULE}.py",
    PLAN_FILE,
    HISTORY_FILE,
    SPARE_HISTORY_FILE,
    DRAFTING_FILE,
)
MATRIX_FILE = "pronunciations.safetensors"
MATRIX_SETTINGS_FILE = "pronunciations.json"
# A pronunciation matrix. Of its corpus it holds only single characters.
MATRIX_FILES = (MATRIX_FILE, MATRIX_SETTINGS_FILE)
# An n-gram model and a style spell out the training text, voices tell who spoke it, and a local backbone is found by
# its path, so they stay here.
PRIVATE_FILES = (*LM_FILES, *LM_SETTINGS_FILES, STYLE_FILE, VOICES_FILE, BACKBONE_FILE)


def lm_files(language: int) -> tuple[str, str]:
    """The n-gram model and the weights of the language with this id. A language's own name may not suit a file."""
    stem = f"_lm-{language + 1}" if language else "_lm"
    return f"{stem}.arpa", f"{stem}.json"


def auto_reference(cls: type) -> str:
    """How `auto_map` names one of our classes."""
    return f"{STUB_MODULE}.{cls.__name__}"


def hub_name(name_or_path: str | os.PathLike[str]) -> str | None:
    """`name_or_path` if it names a Hub repository. A local path is private, so it gives `None`."""
    return None if Path(name_or_path).exists() else str(name_or_path)


def optional_file(name_or_path: str | os.PathLike[str], file: str, **hub_options: Any) -> str | None:
    """The local path of a file of a folder or a Hub repository, or `None` if that has no such file."""
    from transformers.utils import cached_file

    return cached_file(name_or_path, file, **hub_options, _raise_exceptions_for_missing_entries=False)


def prepare_repository(repo_id: str, *, public: bool = False, token: str | bool | None = None) -> str:
    """Create the repository if need be, privately unless `public`, and return its full name.

    Raises:
        IsoglossError: The repository is already public and `public` was not asked for, or the Hub refuses.
    """
    return _open_repository(repo_id, public, token)[0]


def _open_repository(repo_id: str, public: bool, token: str | bool | None) -> tuple[str, list[str]]:
    """Its full name, and the files that it holds already."""
    from huggingface_hub import HfApi
    from huggingface_hub.errors import HfHubHTTPError

    api = HfApi(token=token)
    with _hub_errors(repo_id):
        with suppress(HfHubHTTPError):
            return api.create_repo(repo_id, private=not public).repo_id, []
        repo_id = api.create_repo(repo_id, private=not public, exist_ok=True).repo_id
        found = api.model_info(repo_id)
    if not (public or found.private):
        raise IsoglossError(
            f"{repo_id} is a public repository, so nothing was uploaded. To publish there, pass --public "
            "(in Python, private=False). Otherwise choose a new name."
        )
    if public and found.private:
        logger.warning(f"{repo_id} exists and is private, and so it stays. Its settings on the Hub can make it public.")
    return repo_id, [file.rfilename for file in found.siblings or ()]


def files_of(folder: str | os.PathLike[str], patterns: Iterable[str]) -> dict[str, Path]:
    """The files of `folder` that match `patterns`, by name."""
    return {path.name: path for pattern in patterns for path in sorted(Path(folder).glob(pattern))}


def model_files(folder: str | os.PathLike[str], include_lm: bool = False) -> dict[str, Path]:
    """The files of a model that may leave this computer."""
    if Path(folder, BACKBONE_FILE).exists():
        logger.warning(
            "This adapter's encoder is a local folder, which is not uploaded. Whoever loads the adapter needs a copy "
            "of it, and ISOGLOSS_BACKBONE set to that copy."
        )
    ours = {name: path for name, path in files_of(folder, MODEL_FILES).items() if not is_the_users(path)}
    return ours | (lm_files_of(folder) | files_of(folder, [STYLE_FILE]) if include_lm else {})


def lm_files_of(folder: str | os.PathLike[str]) -> dict[str, Path]:
    """A model's n-gram models with their weights. One that has lost its weights is no longer the model's."""
    weights = files_of(folder, LM_SETTINGS_FILES).values()
    paths = (one.with_suffix(suffix) for one in weights for suffix in (".json", ".arpa", LSTM_SUFFIX))
    return {path.name: path for path in paths if path.exists()}


def push_files(
    files: Mapping[str, Path | bytes],
    repo_id: str,
    *,
    public: bool = False,
    token: str | bool | None = None,
    commit_message: str | None = None,
    spare_processor: Mapping[str, Path] | None = None,
    **commit_options: Any,
) -> CommitInfo:
    """Upload `files` in one commit, to which `commit_options` go. New weights take the place of an earlier model.

    The files of `spare_processor` go too if the repository would otherwise have none.
    """
    from huggingface_hub import CommitOperationAdd, CommitOperationDelete, HfApi

    repo_id, earlier = _open_repository(repo_id, public, token)
    if spare_processor is not None and ALPHABET_FILE not in {*earlier, *files}:
        files = {**files, **spare_processor}
        if not spare_processor:
            logger.warning(f"{repo_id} cannot transcribe until it has the processor: call processor.push_to_hub too.")
    operations: list[Any] = [CommitOperationAdd(name, content) for name, content in files.items()]
    revision = commit_options.get("revision")
    if revision in (None, "main") and any(fnmatchcase(name, "model*.safetensors") for name in files):
        stale = {name for name in earlier for pattern in (*OF_THE_WEIGHTS, *LM_FILES) if fnmatchcase(name, pattern)}
        operations += map(CommitOperationDelete, sorted(stale - files.keys()))
    api = HfApi(token=token)
    with _hub_errors(repo_id):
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
    except ValueError as error:
        if "README.md" not in str(error) and not isinstance(error, UnicodeDecodeError):
            raise
        raise IsoglossError(
            f"The Hub does not accept the model card, so nothing was uploaded to {repo_id}: {error}\nCorrect the "
            "lines between the two `---` at the top of README.md, save it as UTF-8, and push again."
        ) from error


def is_the_users(path: Path) -> bool:
    """Whether a file has a name that a model folder uses, and yet was not written by isogloss."""
    if path.name not in _OUR_KEYS or not path.is_file():
        return False
    content = path.read_bytes()
    try:
        saved = json.loads(content)
    except ValueError:
        return not content.startswith(b'{"curve"')  # our history, cut short
    return not (isinstance(saved, dict) and _OUR_KEYS[path.name] <= saved.keys())


def _outdated_by(staged: Path, folder: Path) -> list[Path]:
    """The files of ours in `folder` that no longer hold once those of `staged` are in it."""
    if not files_of(staged, _WEIGHT_FILES):
        return []
    candidates = files_of(folder, _OF_THE_SAVE if _hold_one_model(staged, folder) else OF_THE_WEIGHTS)
    return [path for name, path in candidates.items() if not (staged / name).exists() and not is_the_users(path)]


def _hold_one_model(*folders: Path) -> bool:
    """Whether two folders hold the same weights, however they are sharded. One of them may leave out the backbone."""
    with suppress(SafetensorError), ExitStack() as stack:
        holders: list[dict[str, Any]] = []
        for folder in folders:
            paths = [path for path in files_of(folder, _WEIGHT_FILES).values() if path.suffix == ".safetensors"]
            files = [stack.enter_context(safe_open(path, "pt")) for path in paths]
            holders.append({key: file for file in files for key in file.keys()})  # noqa: SIM118
        first, second = holders
        return all(key.startswith("encoder.") for key in first.keys() ^ second.keys()) and all(
            first[key].get_tensor(key).equal(second[key].get_tensor(key))
            for key in sorted(first.keys() & second.keys())
        )
    return False


class Shareable:
    """Gives a Transformers class isogloss's rules for saving and pushing. It goes first among the bases."""

    @classmethod
    def register_for_auto_class(cls, auto_class: object = None) -> None:
        """Do nothing. Transformers would otherwise copy this package's source into every folder it saves."""

    def save_pretrained(self, save_directory: str | os.PathLike[str], *args: Any, **kwargs: Any) -> Any:
        """Save as Transformers does, but replace nothing until all is written. A push follows `push_to_hub`'s rules."""
        folder, push = Path(save_directory), kwargs.pop("push_to_hub", False)
        repo_id = kwargs.pop("repo_id", None) or folder.resolve().name
        public, include_lm = kwargs.pop("private", None) is False, kwargs.pop("include_lm", False)
        message = kwargs.pop("commit_message", None)
        with staging(folder) as staged:
            saved = self._save_in(staged, *args, **kwargs)
            (staged / f"{STUB_MODULE}.py").write_text(STUB, encoding="utf-8")
            if (staged / HISTORY_FILE).exists() and is_the_users(folder / HISTORY_FILE):
                (staged / HISTORY_FILE).rename(staged / SPARE_HISTORY_FILE)
            outdated = _outdated_by(staged, folder)
        for path in outdated:
            path.unlink(missing_ok=True)
        if push:
            files = model_files(folder, include_lm)
            push_files(files, repo_id, public=public, token=kwargs.get("token"), commit_message=message)
        return saved and type(saved)(str(folder / Path(path).name) for path in saved)

    def _save_in(self, folder: Path, *args: Any, **kwargs: Any) -> Any:
        return super().save_pretrained(str(folder), *args, **kwargs)  # type: ignore[misc]

    def push_to_hub(
        self, repo_id: str, *, private: bool | None = None, include_lm: bool = False, **options: Any
    ) -> CommitInfo:
        """Upload to a private repository. Only `private=False` makes a public one, or writes to one that exists.

        `include_lm` adds a pipeline's n-gram models and style, which spell out the training text. `options` are
        `token`, `commit_message`, `commit_description`, `revision`, `create_pr` and `max_shard_size`.
        """
        sharding = {key: options.pop(key) for key in ["max_shard_size"] if key in options}
        with tempfile.TemporaryDirectory() as folder:
            self.save_pretrained(folder, **sharding)
            files = model_files(folder, include_lm)
            if ALPHABET_FILE not in files and any(name.endswith(".safetensors") for name in files):
                options["spare_processor"] = _processor_files_of(self)
            return push_files(files, repo_id, public=private is False, **options)


def _processor_files_of(model: Any) -> dict[str, Path]:
    """The processor that lay beside a model when it was loaded, unless the model has had another alphabet since."""
    if not model.name_or_path:
        return {}
    try:
        found = {name: optional_file(model.name_or_path, name) for name in _PROCESSOR_FILES}
    except OSError:  # Its folder is gone.
        return {}
    files = {name: Path(path) for name, path in found.items() if path}
    symbols = json.loads(files[ALPHABET_FILE].read_bytes())["symbols"] if ALPHABET_FILE in files else ()
    return files if len(symbols) == model.config.vocab_size else {}
