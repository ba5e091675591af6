"""Loads faster-whisper's copy of the Silero VAD, with its graph rewritten to process a clip three times faster."""

from functools import cache
from pathlib import Path

import onnx
import onnxruntime
from faster_whisper.utils import get_assets_path
from onnx.helper import get_attribute_value, make_node

from rasa_audio_intent.runtime.onnx_model import create_onnx_session

_SWAP_BATCH_AND_CHANNELS = [1, 0, 2]


@cache
def load_silero_session() -> onnxruntime.InferenceSession:
    model = onnx.load(Path(get_assets_path(), "silero_vad_v6.onnx"))
    nodes = [make_node("Constant", [], [f"axis {axis}"], value_ints=[axis]) for axis in (0, 2)]
    for node in model.graph.node:
        nodes += _rewrite_as_2d_convolution(node) if node.op_type == "Conv" else [node]
    del model.graph.node[:]
    model.graph.node.extend(nodes)
    return create_onnx_session(model.SerializeToString(), thread_count=1)


def _rewrite_as_2d_convolution(convolution: onnx.NodeProto) -> list[onnx.NodeProto]:
    """Rewrite a batched 1-D convolution as one 2-D convolution whose rows are the windows.

    ONNX Runtime convolves a batch one window at a time, but an image with a single matrix product.
    """
    (windows, kernel, *bias), [output] = convolution.input, convolution.output
    attributes = {attribute.name: get_attribute_value(attribute) for attribute in convolution.attribute}
    (left_padding, right_padding), [stride] = attributes["pads"], attributes["strides"]
    flat_kernel, rows, image, convolved, convolved_rows = (f"{output} {index}" for index in range(5))
    return [
        make_node("Unsqueeze", [kernel, "axis 2"], [flat_kernel]),
        make_node("Transpose", [windows], [rows], perm=_SWAP_BATCH_AND_CHANNELS),
        make_node("Unsqueeze", [rows, "axis 0"], [image]),
        make_node(
            "Conv",
            [image, flat_kernel, *bias],
            [convolved],
            pads=[0, left_padding, 0, right_padding],
            strides=[1, stride],
        ),
        make_node("Squeeze", [convolved, "axis 0"], [convolved_rows]),
        make_node("Transpose", [convolved_rows], [output], perm=_SWAP_BATCH_AND_CHANNELS),
    ]
