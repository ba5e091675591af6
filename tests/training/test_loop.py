from dataclasses import replace

import numpy as np
import pytest
import safetensors.torch
import torch

from rasa_audio_intent.errors import ModelError
from rasa_audio_intent.training.loop import Checkpoint, TrainingSchedule, build_seeded_model, fit_model

INPUTS = np.random.default_rng(0).standard_normal((64, 3), np.float32)
OUTPUTS = INPUTS @ np.float32([[1], [-2], [3]])
SCHEDULE = TrainingSchedule(epochs=8, learning_rate=0.05, learning_rate_decay=0.9)


class InterruptedTrainingError(Exception):
    pass


def train_model(schedule=SCHEDULE, checkpoint=None, validation_outputs=OUTPUTS, failing_epoch=None, freeze_bias=False):
    layers = torch.nn.Linear, torch.nn.Dropout
    model = build_seeded_model(
        lambda: torch.nn.Sequential(layers[0](3, 16), layers[1](0.1), layers[0](16, 1)), schedule.seed
    )
    model[0].bias.requires_grad_(not freeze_bias)
    started_epochs = []

    def get_batches(rng):
        started_epochs.append(rng)
        if len(started_epochs) == failing_epoch:
            raise InterruptedTrainingError
        return [(INPUTS[rows], OUTPUTS[rows]) for rows in rng.permutation(64).reshape(-1, 16)]

    def compute_loss(inputs, outputs):
        return torch.nn.functional.mse_loss(model(inputs), outputs)

    history = fit_model(
        model, compute_loss, get_batches, lambda: [(INPUTS, validation_outputs)], schedule, "Fitting", checkpoint
    )
    return model(torch.from_numpy(INPUTS)).detach().numpy(), history, len(started_epochs)


def test_fit_model_converges_and_shows_progress(capsys):
    predicted, history, _ = train_model()
    assert np.mean((predicted - OUTPUTS) ** 2) < 0.02 * OUTPUTS.var()
    assert len(history) == 8
    assert "8/8" in capsys.readouterr().err


def test_seed_determines_the_result():
    assert np.array_equal(train_model()[0], train_model()[0])
    assert not np.array_equal(train_model()[0], train_model(replace(SCHEDULE, seed=1))[0])


def test_early_stopping_restores_the_best_epoch():
    predicted, history, _ = train_model(
        replace(SCHEDULE, learning_rate=0.01, early_stopping_patience=3), validation_outputs=-OUTPUTS
    )
    assert len(history) == 4
    assert np.mean((predicted + OUTPUTS) ** 2) == pytest.approx(history[0].validation_loss)


def test_every_learning_rate_decays_linearly_without_plateau_patience():
    learning_rates = []

    def build_optimizer(parameters, learning_rate):
        optimizer = torch.optim.Adam(
            [{"params": parameters[:1]}, {"params": parameters[1:], "lr": 2 * learning_rate}], learning_rate
        )
        optimizer.register_step_pre_hook(
            lambda *_: learning_rates.append([group["lr"] for group in optimizer.param_groups])
        )
        return optimizer

    train_model(TrainingSchedule(epochs=4, learning_rate=0.04, plateau_patience=None, optimizer=build_optimizer))
    assert np.array(learning_rates[::4]) == pytest.approx(np.outer([0.04, 0.03, 0.02, 0.01], [1, 2]))


@pytest.mark.parametrize(("epoch", "plateau_patience"), [(1, 3), (2, 3), (6, 3), (6, None)])
def test_resumed_run_equals_an_uninterrupted_run(tmp_path, epoch, plateau_patience):
    schedule = replace(SCHEDULE, plateau_patience=plateau_patience)
    checkpoint = Checkpoint(tmp_path / "checkpoint", {"size": (3, 16)})
    with pytest.raises(InterruptedTrainingError):
        train_model(schedule, checkpoint, failing_epoch=epoch)
    predicted, history, epochs_run = train_model(schedule, checkpoint)
    expected, expected_history, _ = train_model(schedule)
    assert epochs_run == SCHEDULE.epochs - (epoch - 1)
    assert history == expected_history
    assert np.array_equal(predicted, expected)


def test_frozen_weights_are_omitted_from_a_checkpoint_that_still_resumes(tmp_path):
    checkpoint = Checkpoint(tmp_path / "checkpoint", {})
    with pytest.raises(InterruptedTrainingError):
        train_model(checkpoint=checkpoint, failing_epoch=3, freeze_bias=True)
    assert {"best/0.bias", "last/0.bias"}.isdisjoint(safetensors.torch.load_file(checkpoint.path))
    assert np.array_equal(train_model(checkpoint=checkpoint, freeze_bias=True)[0], train_model(freeze_bias=True)[0])
    with pytest.raises(ModelError, match=r"missing: 0\.bias"):
        train_model(checkpoint=checkpoint)


@pytest.mark.parametrize(
    ("changes", "expected_message"),
    [
        ({"last/2.weight": None}, r"'last' weights .*missing: 2\.weight"),
        ({"best/2.weight": None}, r"'best' weights .*missing: 2\.weight"),
        ({"last/2.bias": None, "last/3.bias": torch.ones(1)}, r"missing: 2\.bias; unexpected: 3\.bias"),
        ({"best/extra": torch.ones(1)}, "unexpected: extra"),
        ({"last/2.bias": torch.ones(2)}, r"wrong shape: 2\.bias"),
        (dict.fromkeys(["best/0.weight", "best/0.bias", "best/2.weight", "best/2.bias"]), "missing: .* and 1 more"),
        ({"average/2.bias": torch.ones(1)}, r"unexpected tensors \(average\)"),
    ],
)
def test_checkpoint_with_mismatched_weights_is_rejected(tmp_path, changes, expected_message):
    checkpoint = Checkpoint(tmp_path / "checkpoint", {})
    train_model(checkpoint=checkpoint)
    with safetensors.safe_open(checkpoint.path, "pt") as file:
        metadata = file.metadata()
    tensors = safetensors.torch.load(checkpoint.path.read_bytes()) | changes
    tensors = {key: tensor for key, tensor in tensors.items() if tensor is not None}
    checkpoint.path.write_bytes(safetensors.torch.save(tensors, metadata))
    with pytest.raises(ModelError, match=expected_message):
        train_model(checkpoint=checkpoint)


def test_load_best_weights_accepts_only_the_same_network(tmp_path):
    checkpoint = Checkpoint(tmp_path / "checkpoint", {})
    model = torch.nn.Sequential(torch.nn.Linear(3, 16), torch.nn.Identity(), torch.nn.Linear(16, 1))
    with pytest.raises(ModelError, match="is missing"):
        checkpoint.load_best_weights(model)
    expected, _, _ = train_model(checkpoint=checkpoint, validation_outputs=-OUTPUTS)
    checkpoint.load_best_weights(model)
    assert np.array_equal(model(torch.from_numpy(INPUTS)).detach(), expected)
    with pytest.raises(ModelError, match="another network"):
        checkpoint.load_best_weights(torch.nn.Linear(3, 1))


def test_checkpoint_with_other_settings_is_rejected_and_unmodified(tmp_path):
    path = tmp_path / "checkpoint"
    train_model(checkpoint=Checkpoint(path, {"size": 16, "seed": 0}))
    saved = path.read_bytes()
    with pytest.raises(ModelError, match=r"other settings \(size\)"):
        train_model(checkpoint=Checkpoint(path, {"size": 32, "seed": 0}))
    assert path.read_bytes() == saved


@pytest.mark.parametrize("contents", [b"", b"not a checkpoint", safetensors.torch.save({"weight": torch.ones(2)})])
def test_file_of_another_format_is_rejected(tmp_path, contents):
    (tmp_path / "checkpoint").write_bytes(contents)
    with pytest.raises(ModelError, match="another format"):
        Checkpoint(tmp_path / "checkpoint", {}).validate_header()


def test_divergence_error_suggests_a_lower_learning_rate():
    with pytest.raises(ModelError, match="lower learning rate"):
        train_model(replace(SCHEDULE, learning_rate=1e30))
