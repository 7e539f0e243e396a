"""How `IsoglossTrainer` saves checkpoints and models, and reaches the Hub."""

import logging
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

from huggingface_hub import CommitInfo
from safetensors.torch import save_file
from transformers import TrainerCallback
from transformers.trainer_utils import HubStrategy, unwrap_peft_model

from isogloss.errors import IsoglossError
from isogloss.hub import model_files, prepare_repository, push_files
from isogloss.saving import replacing
from isogloss.training.arguments import IsoglossTrainingArguments
from isogloss.training.card import CARD_FILE, DevScores, is_our_card, write_card
from isogloss.training.checkpoints import RUN_FILE, WholeCheckpoints, trained_weights
from isogloss.training.feed import Feed
from isogloss.training.habits import learn_habits
from isogloss.training.private import TrainerWithHooks
from isogloss.training.scoring import load_for_scoring

logger = logging.getLogger(__name__)


class _PushCheckpoints(TrainerCallback):
    def __init__(self, push: Callable[[], None]) -> None:
        self._push = push

    def on_save(self, *_: Any, **__: Any) -> None:
        self._push()


class PublishingTrainer(TrainerWithHooks):
    """A `Trainer` whose files hold no local path, and whose pushes are private unless `hub_private_repo=False`."""

    hub_model_id: str | None
    has_learned: bool
    _feed: Feed

    def __init__(self, *args: Any, callbacks: Sequence[Any] = (), **kwargs: Any) -> None:
        self._checkpoints, self._pushes_checkpoints = WholeCheckpoints(), False
        self._license: str | None = None
        ours = [_PushCheckpoints(self._push_checkpoint), self._checkpoints]
        super().__init__(*args, callbacks=[*ours, *callbacks], **kwargs)

    def card_settings(self) -> dict[str, Any]:
        """What the card says of the run."""
        raise NotImplementedError

    def finish_saved(self, folder: Path) -> DevScores | None:
        """Load the model in `folder` afresh, choose its decoding, and return its dev scores."""
        raise NotImplementedError

    def for_our_callbacks(self, args: IsoglossTrainingArguments) -> IsoglossTrainingArguments:
        """A copy of `args` with which `Trainer` leaves deleting and pushing checkpoints to this class."""
        self._checkpoints.limit = args.save_total_limit
        self._pushes_checkpoints = (
            args.push_to_hub and args.hub_strategy != HubStrategy.END and args.save_frozen_weights
        )
        args = args.copy()
        args.save_total_limit, args.push_to_hub = None, False
        return args

    def save_checkpoint_model(self, folder: Path) -> None:
        self._checkpoints.unfinished = folder
        if not self.args.should_save:
            return
        (folder / RUN_FILE).unlink(missing_ok=True)  # An earlier run may have left this step here.
        if self.args.save_frozen_weights or unwrap_peft_model(self.model) is not self.model:
            self._write_model(folder)
        else:
            with replacing(folder / "model.safetensors") as partial:
                save_file(trained_weights(self.model), partial)

    def save_final_model(self, output_dir: str | None) -> None:
        if self.args.push_to_hub:
            self.push_to_hub("Model save")
        if not self.args.push_to_hub or output_dir is not None:
            self._write_all(Path(output_dir or self.args.output_dir))

    def create_model_card(self, license: str | None = None, **others: Any) -> None:
        """Save the model in `output_dir`, with a card that gives its scores and any `license`."""
        if ignored := sorted(name for name, value in others.items() if value is not None):
            logger.warning(f"The card is written from the model, without {', '.join(ignored)}. Edit it to add those.")
        self._license = license or self._license
        self._write_all(Path(self.args.output_dir))

    def _write_model(self, folder: Path) -> None:
        """Unlike `Trainer`, write no pickle of the arguments, which hold local paths."""
        self.model.save_pretrained(folder)
        self.processing_class.save_pretrained(folder)

    def _write_all(self, folder: Path) -> None:
        if not self.args.should_save:
            return
        self._write_model(folder)
        if unwrap_peft_model(self.model) is not self.model:  # peft writes its own card.
            return
        scores = self.finish_saved(folder)
        self._save_habits(folder)
        if (folder / CARD_FILE).exists() and not is_our_card(folder / CARD_FILE):
            logger.warning(f"{folder / CARD_FILE} is your own text, so it is kept. Delete it to get a new model card.")
        else:
            settings = self.card_settings() | {"license": self._license}
            write_card(folder, self.model.config, settings, scores, self.hub_model_id)

    def _save_habits(self, folder: Path) -> None:
        """The model is loaded again, so that confidence is fitted to the decoding that has been chosen for it."""
        feed = self._feed
        if self.has_learned and feed.train:
            asr = load_for_scoring(folder, self.args.device)
            parent = None if self.args.forget else feed.parent
            learn_habits(asr, [feed.data.train, feed.data.replay], feed.dev, parent).save(folder)

    def init_hf_repo(self, token: str | None = None, private: bool | None = None) -> None:
        if unwrap_peft_model(self.model) is not self.model:
            raise IsoglossError(
                "A peft wrapper saves its matrices alone, with the local path of its base. Push the model that "
                "merge_and_unload() gives."
            )
        if self.is_world_process_zero():
            name = self.args.hub_model_id or Path(self.args.output_dir).resolve().name
            self.hub_model_id = prepare_repository(
                name, public=self._public(private), token=token or self.args.hub_token
            )
        self.push_in_progress = None

    def push_to_hub(
        self,
        commit_message: str | None = "End of training",
        blocking: bool = True,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **card: Any,
    ) -> CommitInfo | None:
        """Save and upload the model. Only `private=False` makes a public repository, or writes to one that exists."""
        self.callback_handler.on_push_begin(self.args, self.state, self.control)
        self.init_hf_repo(token, private)
        self.create_model_card(**card)
        return self._push(self.args.output_dir, commit_message, token, revision, private, run_as_future=not blocking)

    def _push_checkpoint(self) -> None:
        """Upload the checkpoint's model. Its optimiser state is a pickle, so that stays here."""
        if self._pushes_checkpoints:
            self._push(str(self._checkpoints.unfinished), f"Training in progress, step {self.state.global_step}")

    def _push(
        self,
        folder: str,
        message: str | None,
        token: str | None = None,
        revision: str | None = None,
        private: bool | None = None,
        **options: Any,
    ) -> CommitInfo | None:
        if not self.is_world_process_zero() or self.hub_model_id is None:
            return None
        options |= {"token": token or self.args.hub_token, "revision": revision or self.args.hub_revision}
        files = model_files(folder)
        return push_files(files, self.hub_model_id, public=self._public(private), commit_message=message, **options)

    def _public(self, private: bool | None) -> bool:
        return (self.args.hub_private_repo if private is None else private) is False
