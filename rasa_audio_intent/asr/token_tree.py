"""The decoder's state for one clip: a prefix tree of token sequences, expanded in batches."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from dataclasses import dataclass

import numpy as np

from rasa_audio_intent.runtime.onnx_model import OnnxModel

Tokens = tuple[int, ...]
# The tokens are bytes of UTF-8, and the tokenizer decodes an incomplete character to this.
PARTIAL_CHARACTER = "\N{REPLACEMENT CHARACTER}"
# By input name. Keys are (heads, head dimension, length) and values are (heads, length, head dimension).
KeyValueCache = dict[str, np.ndarray]
_MAX_CONVERGED_LENGTH_DIFFERENCE = 3
_MASKED_SCORE = np.float32(-1e4)


def _select_cache_entries(cache: KeyValueCache, indices: slice | list[int]) -> KeyValueCache:
    return {name: array[:, :, indices] if "keys" in name else array[:, indices] for name, array in cache.items()}


@dataclass(frozen=True)
class TreeSnapshot:
    """Nodes of a `TokenTree`, each after its ancestors. The keys include the prompt."""

    next_log_probs: dict[Tokens, np.ndarray]
    text_cache: KeyValueCache


class TokenTree:
    """A decoder pass over 10 tokens costs only twice as much as over 1, so callers should expand paths in batches.

    Paths that have converged share their later nodes: the decoder's prediction depends little on an earlier difference.
    """

    def __init__(
        self,
        decoder_step: OnnxModel,
        audio_cache: KeyValueCache,
        frame_bias: np.ndarray,
        prompt: Tokens,
        get_context_key: Callable[[Tokens], Hashable | None] | None = None,
    ) -> None:
        """Paths of a similar length have converged if their `get_context_key` is equal and not None."""
        self._decoder_step = decoder_step
        self._prompt = prompt
        self._get_context_key = get_context_key or (lambda _: None)
        self._audio_inputs = {**audio_cache, "frame_bias": frame_bias}
        empty_cache = _select_cache_entries(audio_cache, slice(0))
        self._text_cache = {name.replace("audio", "text"): array for name, array in empty_cache.items()}
        # A node is the path that the decoder has run on, including the prompt.
        self._ancestor_indices: dict[Tokens, list[int]] = {(): []}
        self._nodes_by_path: dict[Tokens, Tokens] = {(): ()}
        self._nodes_by_context: dict[Hashable, list[Tokens]] = {}
        self._next_log_probs: dict[Tokens, np.ndarray] = {}
        self.visited_paths: dict[Tokens, None] = {}  # those that were read, in order; the others were wrong drafts

    def __contains__(self, tokens: Tokens) -> bool:
        return self._find_node(self._prompt + tokens) in self._next_log_probs

    def __len__(self) -> int:
        return len(self._next_log_probs)

    def get_next_log_probs(self, tokens: Tokens) -> np.ndarray:
        """Return the log-probabilities of the token after `tokens`, a path that must have been expanded."""
        node = self._find_node(self._prompt + tokens)
        self.visited_paths[node[len(self._prompt) :]] = None
        return self._next_log_probs[node]

    def get_initial_log_probs(self) -> np.ndarray:
        """Return the log-probabilities after the prompt's first token, where Whisper predicts the no-speech token."""
        self.expand_paths([()])
        return self._next_log_probs[self._prompt[:1]]

    def score_tokens(self, tokens: Tokens) -> float:
        return sum(float(self.get_next_log_probs(tokens[:index])[token]) for index, token in enumerate(tokens))

    def expand_paths(self, paths: Iterable[Tokens]) -> None:
        new_nodes: list[Tokens] = []
        for tokens in paths:
            while (node := self._find_node(self._prompt + tokens)) not in self._ancestor_indices:
                self._add_node(node)
                new_nodes.append(node)
        if new_nodes:
            self._run_decoder(new_nodes)

    def create_snapshot(self, depth: int) -> TreeSnapshot:
        """Copy the visited nodes that predict one of the first `depth` tokens."""
        paths = (self._prompt + tokens for tokens in self.visited_paths if len(tokens) < depth)
        indices = sorted({index for path in paths for index in self._ancestor_indices[path]})
        nodes = list(self._next_log_probs.items())
        return TreeSnapshot(
            {nodes[index][0]: nodes[index][1].copy() for index in indices},
            _select_cache_entries(self._text_cache, indices),
        )

    def restore_snapshot(self, snapshot: TreeSnapshot) -> None:
        """Start with the nodes that were computed for a prefix of the audio, unless the tree has nodes already."""
        if self._next_log_probs:
            return
        self._next_log_probs, self._text_cache = dict(snapshot.next_log_probs), snapshot.text_cache
        for path in snapshot.next_log_probs:
            self._add_node(path)

    def _find_node(self, path: Tokens) -> Tokens:
        """Return the node of `path`, or else the first one that is missing on the way to it."""
        known_length = len(path)
        while (node := self._nodes_by_path.get(path[:known_length])) is None:
            known_length -= 1
        for length in range(known_length + 1, len(path) + 1):
            child = (*node, path[length - 1])
            if not (found := self._nodes_by_path.get(child) or self._find_converged_node(child)):
                return child
            node = self._nodes_by_path[path[:length]] = found
        return node

    def _find_converged_node(self, path: Tokens) -> Tokens | None:
        for node in self._nodes_by_context.get(self._get_context_key(path[len(self._prompt) :]), ()):
            is_wrong_draft = node in self._next_log_probs and node[len(self._prompt) :] not in self.visited_paths
            # An ancestor with the same context is the earlier occurrence of a repeated phrase.
            is_ancestor = node == path[: len(node)]
            if abs(len(node) - len(path)) <= _MAX_CONVERGED_LENGTH_DIFFERENCE and not (is_wrong_draft or is_ancestor):
                return node
        return None

    def _add_node(self, path: Tokens) -> None:
        self._ancestor_indices[path] = [*self._ancestor_indices[path[:-1]], len(self._ancestor_indices) - 1]
        self._nodes_by_path[path] = path
        if (context_key := self._get_context_key(path[len(self._prompt) :])) is not None:
            self._nodes_by_context.setdefault(context_key, []).append(path)

    def _run_decoder(self, paths: Sequence[Tokens]) -> None:
        mask = np.full((len(paths), len(self._next_log_probs) + len(paths)), _MASKED_SCORE)
        for row, path in zip(mask, paths):
            row[self._ancestor_indices[path]] = 0
        tokens, positions = np.array([[path[-1] for path in paths], [len(path) - 1 for path in paths]], np.int64)
        inputs = {"tokens": tokens, "positions": positions, "mask": mask, **self._audio_inputs, **self._text_cache}
        log_probs, *updated_cache = self._decoder_step.run(inputs)
        self._text_cache = dict(zip(self._text_cache, updated_cache))
        self._next_log_probs.update(zip(paths, log_probs))
