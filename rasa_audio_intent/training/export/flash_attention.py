"""Exports attention as ONNX Runtime's fused operator, which never stores the matrix of scores."""

from typing import Any

import torch
from torch.nn.functional import scaled_dot_product_attention


class _MultiHeadAttention(torch.autograd.Function):
    """Its tensors have shape (1, length, heads * head dimension)."""

    @staticmethod
    def forward(
        _: Any, queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, head_count: int, scale: float
    ) -> torch.Tensor:
        heads = (tensor.unflatten(2, (head_count, -1)).transpose(1, 2) for tensor in (queries, keys, values))
        return scaled_dot_product_attention(*heads, scale=scale).transpose(1, 2).flatten(2)

    @staticmethod
    def symbolic(graph: Any, queries: Any, keys: Any, values: Any, head_count: int, scale: float) -> Any:
        output = graph.op(
            "com.microsoft::MultiHeadAttention", queries, keys, values, num_heads_i=head_count, scale_f=scale
        )
        return output.setType(values.type().with_sizes([1, None, None]))


def compute_flash_attention(
    queries: torch.Tensor, keys: torch.Tensor, values: torch.Tensor, head_count: int, key_bias: torch.Tensor | None
) -> torch.Tensor:
    """The tensors have shape (length, dimension). `key_bias` is added to each key's scores.

    The operator's tiled kernel takes no bias, so the bias is one more dimension of each head.
    """
    dimension = int(values.shape[1])
    head_dimension = dimension // head_count
    scale = head_dimension**-0.5
    if key_bias is not None:
        queries, keys = (tensor.reshape(-1, head_count, head_dimension) for tensor in (queries, keys))
        queries = torch.cat([queries, torch.ones_like(queries[:, :, :1])], 2)
        keys = torch.cat([keys, (key_bias / scale)[:, None, None].expand(-1, head_count, 1)], 2)
        queries, keys = (tensor.reshape(-1, dimension + head_count) for tensor in (queries, keys))
    output: torch.Tensor = _MultiHeadAttention.apply(queries[None], keys[None], values[None], head_count, scale)
    return output.reshape(-1, dimension)
