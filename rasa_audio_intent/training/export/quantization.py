"""Exports a torch module as an ONNX model with 8-bit weights."""

import io
from collections.abc import Mapping, Sequence
from pathlib import Path

import onnx
import torch
from onnxruntime.quantization import QuantType, quantize_dynamic
from torch import nn


class NormalizedInputLinear(nn.Linear):
    """Marks a layer whose input is a layer norm's output, so that its rows have similar ranges."""


class _RowScaledLinear(nn.Module):
    """Normalizes each row. ONNX Runtime quantizes an input with one scale, so an outlier row would degrade the rest."""

    def __init__(self, linear: nn.Linear) -> None:
        super().__init__()
        self.weight = nn.Parameter(linear.weight.T.contiguous())
        self.bias = linear.bias

    def forward(self, rows: torch.Tensor) -> torch.Tensor:
        row_scales = rows.abs().amax(-1, keepdim=True)
        product = (rows / row_scales) @ self.weight * row_scales
        return product if self.bias is None else product + self.bias


class _Float16Embedding(nn.Module):
    def __init__(self, embedding: nn.Embedding) -> None:
        super().__init__()
        self.weight = nn.Parameter(embedding.weight.half())

    def forward(self, indices: torch.Tensor) -> torch.Tensor:
        return nn.functional.embedding(indices, self.weight).float()


def export_int8_model(
    module: nn.Module,
    inputs: Mapping[str, tuple[torch.Tensor, Sequence[int]]],
    output_names: Sequence[str],
    path: Path,
    scales_normalized_inputs: bool = True,
) -> None:
    """Export `module` to `path`. `inputs` maps each input name to an example tensor and its dynamic axes.

    Without `scales_normalized_inputs`, each `NormalizedInputLinear` skips the row scaling, which is a tenth faster.
    """
    replaced_types = (nn.Linear, nn.Embedding, *[NormalizedInputLinear] * scales_normalized_inputs)
    for parent in list(module.modules()):
        for name, child in parent.named_children():
            if type(child) in replaced_types:
                setattr(
                    parent, name, _RowScaledLinear(child) if isinstance(child, nn.Linear) else _Float16Embedding(child)
                )
    buffer = io.BytesIO()
    torch.onnx.export(
        module.eval(),
        tuple(example for example, _ in inputs.values()),
        buffer,
        input_names=list(inputs),
        output_names=list(output_names),
        dynamic_axes={name: {axis: f"{name}_{axis}" for axis in axes} for name, (_, axes) in inputs.items()},
        opset_version=17,
        dynamo=False,
    )
    # External weights are memory-mapped, so the unused rows of an embedding table consume no memory.
    quantize_dynamic(
        onnx.load_from_string(buffer.getvalue()),
        path,
        op_types_to_quantize=["MatMul"],
        per_channel=True,
        weight_type=QuantType.QInt8,
        use_external_data_format=True,
    )
