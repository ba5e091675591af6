import numpy as np
import pytest
import torch
from scipy.special import log_softmax

from rasa_audio_intent.training.finetuning.config import FinetuningConfig
from rasa_audio_intent.training.finetuning.networks import (
    EMBEDDING_DIMENSION,
    Student,
    Teacher,
    compute_contrastive_loss,
    compute_neighbor_loss,
)

LABELS = torch.tensor([0, 1, 2, 1])
NO_TEACHER = torch.empty(4, 0)


@pytest.fixture(autouse=True)
def _seed_torch():
    torch.manual_seed(0)


@pytest.mark.parametrize("temperature_as", ["divisor", "multiplier"])
def test_the_contrastive_loss_is_the_mean_of_both_directions(temperature_as):
    audio, text = np.random.default_rng(0).normal(size=(2, 5, 8))
    norm_products = np.outer(np.linalg.norm(audio, axis=1), np.linalg.norm(text, axis=1))
    logits = audio @ text.T * 0.3 if temperature_as == "multiplier" else audio @ text.T / norm_products / 0.3
    expected = -np.mean([log_softmax(logits, axis).diagonal() for axis in (0, 1)])
    config = FinetuningConfig(temperature=0.3, temperature_as=temperature_as)
    loss = compute_contrastive_loss(torch.tensor(audio), torch.tensor(text), torch.eye(5).double(), config)
    assert float(loss) == pytest.approx(expected)


def test_clips_with_the_same_text_are_not_contrastive_negatives():
    text = torch.eye(3)[[0, 0, 1, 2]].requires_grad_()
    audio = torch.eye(3)[[0, 0, 1, 2]].requires_grad_()
    compute_contrastive_loss(audio, text, (text[:, None] == text).all(2), FinetuningConfig()).backward()
    assert audio.grad.abs().max() < 1e-4


def test_neighbor_loss_is_low_only_if_embeddings_cluster_by_intent():
    pooled = 50 + torch.eye(3)[[0, 0, 1, 1, 2, 2]] * torch.tensor([1.0, 10, 100])
    assert compute_neighbor_loss(pooled, torch.tensor([0, 0, 1, 1, 2, 2])) < 0.01
    assert compute_neighbor_loss(pooled, torch.tensor([0, 1, 2, 0, 1, 2])) > 10


@pytest.mark.parametrize("clip_count", [1, 3])
def test_neighbor_loss_has_zero_gradient_without_positive_pairs(clip_count):
    pooled = torch.randn(clip_count, 6, requires_grad=True)
    compute_neighbor_loss(pooled, torch.arange(clip_count)).backward()
    assert not pooled.grad.any()


@torch.no_grad()
def test_distillation_loss_is_ten_times_the_mean_squared_error():
    student, pooled, teacher_embeddings = (
        Student(torch.nn.Identity(), 6, 3).eval(),
        torch.randn(4, 6),
        torch.rand(4, EMBEDDING_DIMENSION),
    )
    distillation_loss = student.compute_loss(pooled, LABELS, NO_TEACHER, teacher_embeddings) - student.compute_loss(
        pooled, LABELS, NO_TEACHER, NO_TEACHER
    )
    distances = np.linalg.norm(student.compute_layer_embeddings(pooled)["relu"] - teacher_embeddings, axis=1)
    assert float(distillation_loss) == pytest.approx(10 * np.mean(distances**2) / EMBEDDING_DIMENSION, rel=1e-5)


@torch.no_grad()
def test_teacher_depends_on_text_and_its_head_equals_the_mean_text_output():
    teacher, pooled = Teacher(torch.nn.Identity(), 6, 3, 5, FinetuningConfig()).eval(), torch.randn(4, 6)
    assert torch.allclose(
        teacher.compute_hidden(pooled, torch.zeros(4, 5)), teacher.compute_layer_embeddings(pooled)["relu"]
    )
    assert not torch.allclose(
        teacher.compute_hidden(pooled, torch.randn(4, 5)), teacher.compute_layer_embeddings(pooled)["relu"]
    )


@torch.no_grad()
def test_only_the_contrastive_teacher_includes_the_contrastive_loss():
    pooled, text = torch.randn(4, 6), torch.randn(4, 5)
    teacher = Teacher(torch.nn.Identity(), 6, 3, 5, FinetuningConfig(variant="teacher")).eval()
    classification_loss = torch.nn.functional.cross_entropy(
        teacher.output(teacher.compute_hidden(pooled, text)), LABELS
    )
    assert teacher.compute_loss(pooled, LABELS, text, NO_TEACHER) == classification_loss
    teacher.config = FinetuningConfig(variant="teacher-contrastive")
    contrastive_loss = compute_contrastive_loss(
        teacher.projection(pooled), teacher.text_projection(text), torch.eye(4), teacher.config
    )
    assert float(teacher.compute_loss(pooled, LABELS, text, NO_TEACHER)) == pytest.approx(
        float(classification_loss + contrastive_loss) / 2
    )
