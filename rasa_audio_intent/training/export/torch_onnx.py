"""Exports a trained network to ONNX, so that inference does not require torch."""

import io
import tempfile
import warnings
from collections.abc import Mapping, Sequence
from math import prod
from pathlib import Path

import numpy as np
import onnx
import torch
from onnx import helper, numpy_helper
from onnxruntime import quantization

_MIN_FLOAT16_ELEMENT_COUNT = 1024
# Smaller convolutions are not quantized: they are the outermost layers, which need the highest precision.
_MIN_INT8_ELEMENT_COUNT = 4096


def export_to_onnx(
    network: torch.nn.Module,
    example_input: torch.Tensor,
    metadata: Mapping[str, str],
    calibration_inputs: Sequence[np.ndarray] = (),
) -> bytes:
    """Return the serialized model. Its input is named "input", and the last axis is dynamic.

    With `calibration_inputs`, which determine the activation ranges, large convolutions are quantized to 8 bits.
    """
    buffer = io.BytesIO()
    with warnings.catch_warnings():
        # This exporter is deprecated, but the newer one needs another package, onnxscript.
        warnings.simplefilter("ignore")
        dynamic_axes = {"input": {example_input.dim() - 1: "time"}}
        torch.onnx.export(
            network,
            (example_input,),
            buffer,
            input_names=["input"],
            dynamic_axes=dynamic_axes,
            opset_version=17,
            dynamo=False,
        )
    model = onnx.load_from_string(buffer.getvalue())
    if calibration_inputs:
        model = _quantize_convolutions(model, calibration_inputs)
    _store_in_half_precision(model.graph)
    helper.set_model_props(model, dict(metadata))
    return model.SerializeToString()


class _CalibrationReader(quantization.CalibrationDataReader):
    def __init__(self, inputs: Sequence[np.ndarray]) -> None:
        self._feeds = ({"input": array} for array in inputs)

    def get_next(self) -> dict[str, np.ndarray] | None:
        return next(self._feeds, None)


def _quantize_convolutions(model: onnx.ModelProto, calibration_inputs: Sequence[np.ndarray]) -> onnx.ModelProto:
    large_tensor_names = {
        tensor.name for tensor in model.graph.initializer if prod(tensor.dims) >= _MIN_INT8_ELEMENT_COUNT
    }
    with tempfile.TemporaryDirectory() as directory:
        model_path = Path(directory, "model.onnx")
        onnx.save(model, model_path)
        quantization.quant_pre_process(model_path, model_path, skip_optimization=True, skip_symbolic_shape=True)
        quantization.quantize_static(
            model_path,
            model_path,
            _CalibrationReader(calibration_inputs),
            quantization.QuantFormat.QOperator,
            op_types_to_quantize=["Conv"],
            nodes_to_exclude=[node.name for node in model.graph.node if large_tensor_names.isdisjoint(node.input)],
            per_channel=True,
            activation_type=quantization.QuantType.QUInt8,
        )
        return onnx.load(model_path)


def _store_in_half_precision(graph: onnx.GraphProto) -> None:
    """Halve the file size. ONNX Runtime casts the weights back to float32 once, at load time."""
    for tensor in graph.initializer:
        weights, name = numpy_helper.to_array(tensor), tensor.name
        if weights.dtype == np.float32 and weights.size >= _MIN_FLOAT16_ELEMENT_COUNT:
            tensor.CopyFrom(numpy_helper.from_array(weights.astype(np.float16), f"{name}.half"))
            graph.node.insert(0, helper.make_node("Cast", [tensor.name], [name], to=onnx.TensorProto.FLOAT))
