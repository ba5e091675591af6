"""The shared training loop: Adam, learning rate decay, early stopping, and resumption from a checkpoint."""

import json
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import asdict, dataclass
from math import isfinite
from pathlib import Path
from typing import Any

import numpy as np
import safetensors.torch
import torch
from tqdm import tqdm

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.runtime.cache import write_atomically

Batch = Sequence[Any]  # tensors or arrays, each with one row per example
Weights = dict[str, torch.Tensor]  # by name in the `state_dict`

_FORMAT = "rasa_audio_intent.checkpoint/1"
_MAX_GRADIENT_NORM = 5.0
_MAX_REPORTED_NAMES = 3
_RECOVERY_HINT = "Delete it, or choose another output directory."


@dataclass(frozen=True)
class TrainingSchedule:
    epochs: int
    learning_rate: float = 1e-3
    early_stopping_patience: int = 10  # epochs without a lower validation loss
    # Halve the learning rate after more epochs than this without improvement. With None, it decays linearly to zero.
    plateau_patience: int | None = 3
    seed: int = 0
    learning_rate_decay: float = 1.0  # an additional factor, applied after every epoch
    optimizer: Callable[..., torch.optim.Adam] = torch.optim.Adam


@dataclass(frozen=True)
class Checkpoint:
    """A file that is written after each epoch. `settings` holds JSON values, which must match for a run to resume."""

    path: Path
    settings: Mapping[str, Any]

    def validate_header(self) -> None:
        """Raise `ModelError` if the file belongs to another run. Call this before any slow preprocessing."""
        if self.path.exists():
            self.read_header()

    def load_best_weights(self, model: torch.nn.Module) -> None:
        """Load the weights of the best epoch into `model`, regardless of the stored settings."""
        _load_weights(model, self.extract_weights(self.read_tensor_groups(), "best", model))

    def extract_weights(self, groups: dict[str, Weights], group: str, model: torch.nn.Module) -> Weights:
        """Remove `group` from `groups` and return it. It must match all weights of `model` except the frozen ones."""
        expected, actual = _get_stored_weights(model), groups.pop(group, {})
        names_by_problem = {
            "missing": [name for name in expected if name not in actual],
            "unexpected": [name for name in actual if name not in expected],
            "wrong shape": [name for name in expected if name in actual and actual[name].shape != expected[name].shape],
        }
        if problems := [f"{problem}: {_format_names(names)}" for problem, names in names_by_problem.items() if names]:
            raise ModelError(
                f"{self.path} is damaged or is a checkpoint of another network: its {group!r} weights do not match "
                f"({'; '.join(problems)}). Use a checkpoint of this network, or train without one."
            )
        return actual

    def read_tensor_groups(self) -> dict[str, Weights]:
        """Return the `best` and `last` weights, and the optimizer state under each parameter's index."""
        try:
            tensors = safetensors.torch.load(self.path.read_bytes())
        except (safetensors.SafetensorError, OSError) as error:
            raise ModelError(f"{self.path} is missing, damaged or not a checkpoint.") from error
        groups: dict[str, Weights] = {}
        for key, tensor in tensors.items():
            group, _, name = key.partition("/")
            groups.setdefault(group, {})[name] = tensor
        return groups

    def read_header(self) -> dict[str, Any]:
        try:
            with safetensors.safe_open(self.path, "pt") as file:
                header = json.loads((file.metadata() or {})[_FORMAT])
        except (safetensors.SafetensorError, OSError, KeyError, ValueError) as error:
            raise ModelError(
                f"{self.path} is damaged or is a checkpoint of another format. {_RECOVERY_HINT}"
            ) from error
        expected, actual = json.loads(json.dumps(dict(self.settings))), header["recipe"]
        if changed_keys := sorted(name for name in {*expected, *actual} if expected.get(name) != actual.get(name)):
            raise ModelError(
                f"{self.path} is from a training with other settings ({', '.join(changed_keys)}). {_RECOVERY_HINT}"
            )
        return header


@dataclass(frozen=True)
class EpochLosses:
    training_loss: float
    validation_loss: float


def get_training_device() -> torch.device:
    return torch.device("cuda" if torch.cuda.is_available() else "cpu")


def build_seeded_model(build_model: Callable[[], torch.nn.Module], seed: int) -> Any:
    """Call `build_model` with reproducible initial weights."""
    torch.manual_seed(seed)
    return build_model()


def fit_model(
    model: torch.nn.Module,
    compute_loss: Callable[..., torch.Tensor],
    get_training_batches: Callable[[np.random.Generator], Iterable[Batch]],
    get_validation_batches: Callable[[], Iterable[Batch]],
    schedule: TrainingSchedule,
    description: str,
    checkpoint: Checkpoint | None = None,
) -> list[EpochLosses]:
    """Train the parameters that require gradients, and return the losses of all epochs.

    `get_training_batches(rng)` and `get_validation_batches()` return the batches of one epoch, and
    `compute_loss(*batch)` receives each on the training device. The model is left on the CPU, in eval mode, with the
    weights of its best epoch.
    """
    state = _TrainingState(model.to(get_training_device()), schedule)
    if checkpoint and checkpoint.path.exists():
        state.restore_checkpoint(checkpoint)
    with tqdm(
        desc=description, total=schedule.epochs, initial=len(state.history), unit="epoch", mininterval=0.5
    ) as progress_bar:
        while (
            len(state.history) < schedule.epochs and state.count_epochs_since_best() < schedule.early_stopping_patience
        ):
            # Seeding by the epoch index makes an epoch identical in a resumed and an uninterrupted run.
            rng = np.random.default_rng([schedule.seed, len(state.history)])
            torch.manual_seed(int(rng.integers(2**31)))
            training_loss = state.run_epoch(compute_loss, get_training_batches(rng), is_training=True)
            validation_loss = state.run_epoch(compute_loss, get_validation_batches(), is_training=False)
            state.record_epoch(EpochLosses(training_loss, validation_loss))
            if checkpoint:
                state.save_checkpoint(checkpoint)
            progress_bar.set_postfix(asdict(state.history[-1]), refresh=False)
            progress_bar.update()
    _load_weights(model, state.best_weights)
    model.cpu().eval()
    return state.history


class _TrainingState:
    """The mutable state of a training run."""

    def __init__(self, model: torch.nn.Module, schedule: TrainingSchedule) -> None:
        self.model = model
        self.trainable_parameters = [parameter for parameter in model.parameters() if parameter.requires_grad]
        self.optimizer = schedule.optimizer(self.trainable_parameters, schedule.learning_rate)
        self.schedule = schedule
        self.plateau_scheduler = torch.optim.lr_scheduler.ReduceLROnPlateau(
            self.optimizer, factor=0.5, patience=schedule.plateau_patience or 0, threshold=0
        )
        self.history: list[EpochLosses] = []
        self.best_weights = self.copy_weights()

    def copy_weights(self) -> Weights:
        return {name: _copy_to_cpu(tensor) for name, tensor in _get_stored_weights(self.model).items()}

    def count_epochs_since_best(self) -> int:
        losses = [epoch.validation_loss for epoch in self.history]
        return len(losses) - 1 - int(np.argmin(losses)) if losses else 0

    def run_epoch(
        self, compute_loss: Callable[..., torch.Tensor], batches: Iterable[Batch], is_training: bool
    ) -> float:
        self.model.train(is_training)
        device = get_training_device()
        loss_sum, row_count = torch.zeros((), device=device), 0
        with torch.set_grad_enabled(is_training):
            for batch in batches:
                loss = compute_loss(*(torch.as_tensor(array).to(device, non_blocking=True) for array in batch))
                if is_training:
                    self.optimizer.zero_grad()
                    loss.backward()
                    torch.nn.utils.clip_grad_norm_(self.trainable_parameters, _MAX_GRADIENT_NORM)
                    self.optimizer.step()
                loss_sum += loss.detach() * len(batch[0])
                row_count += len(batch[0])
        if not isfinite(mean_loss := float(loss_sum) / row_count):
            raise ModelError("The training diverged: the loss is not finite. Use a lower learning rate.")
        return mean_loss

    def adjust_learning_rate(self, epoch_index: int, epoch: EpochLosses) -> None:
        factor = self.schedule.learning_rate_decay
        if self.schedule.plateau_patience is None:
            factor *= 1 - 1 / (self.schedule.epochs - epoch_index)
        else:
            self.plateau_scheduler.step(epoch.validation_loss)
        for group in self.optimizer.param_groups:
            group["lr"] *= factor

    def record_epoch(self, epoch: EpochLosses) -> None:
        self.adjust_learning_rate(len(self.history), epoch)
        self.history.append(epoch)
        if not self.count_epochs_since_best():
            self.best_weights = self.copy_weights()

    def save_checkpoint(self, checkpoint: Checkpoint) -> None:
        groups = {"last": self.copy_weights(), "best": self.best_weights}
        groups |= {
            str(index): optimizer_state for index, optimizer_state in self.optimizer.state_dict()["state"].items()
        }
        tensors = {
            f"{group}/{name}": _copy_to_cpu(tensor)
            for group, members in groups.items()
            for name, tensor in members.items()
        }
        header = {"recipe": dict(checkpoint.settings), "history": list(map(asdict, self.history))}
        try:
            write_atomically(checkpoint.path, safetensors.torch.save(tensors, {_FORMAT: json.dumps(header)}))
        except OSError as error:
            raise ModelError(
                f"Can't write {checkpoint.path}: {error.strerror}. Fix that and rerun the command to resume."
            ) from error

    def restore_checkpoint(self, checkpoint: Checkpoint) -> None:
        self.history = [EpochLosses(**losses) for losses in checkpoint.read_header()["history"]]
        groups = checkpoint.read_tensor_groups()
        self.best_weights = checkpoint.extract_weights(groups, "best", self.model)
        _load_weights(self.model, checkpoint.extract_weights(groups, "last", self.model))
        if unexpected_groups := [group for group in groups if not group.isdecimal()]:
            raise ModelError(
                f"{checkpoint.path} has unexpected tensors ({_format_names(unexpected_groups)}). {_RECOVERY_HINT}"
            )
        optimizer_state = {int(index): moments for index, moments in groups.items()}
        self.optimizer.load_state_dict({**self.optimizer.state_dict(), "state": optimizer_state})
        # The learning rate depends only on the loss history, so it is replayed and not stored.
        for epoch_index, epoch in enumerate(self.history):
            self.adjust_learning_rate(epoch_index, epoch)


def _get_stored_weights(model: torch.nn.Module) -> Weights:
    """Return the weights that a checkpoint stores: all except the frozen parameters, which training cannot change."""
    frozen_names = {name for name, parameter in model.named_parameters() if not parameter.requires_grad}
    return {name: tensor for name, tensor in model.state_dict().items() if name not in frozen_names}


def _load_weights(model: torch.nn.Module, weights: Weights) -> None:
    """Load `weights` strictly. Only the frozen parameters may be absent, and they keep their values."""
    stored_names = _get_stored_weights(model).keys()
    frozen_weights = {name: tensor for name, tensor in model.state_dict().items() if name not in stored_names}
    model.load_state_dict(frozen_weights | weights)


def _format_names(names: Sequence[str]) -> str:
    omitted_count = len(names) - _MAX_REPORTED_NAMES
    return ", ".join(names[:_MAX_REPORTED_NAMES]) + (f" and {omitted_count} more" if omitted_count > 0 else "")


def _copy_to_cpu(tensor: torch.Tensor) -> torch.Tensor:
    return tensor.detach().to("cpu", copy=True).contiguous()
