"""`method: forest`: a random forest, fitted by scikit-learn, stored as arrays and run with numpy."""

from collections.abc import Mapping, Sequence
from typing import Any, ClassVar

import numpy as np
from scipy.special import softmax

from rasa_audio_intent.classification.methods.spectral import SpectralMethod, StageArrays

# Limits the stored forest to about 6 MB, regardless of the corpus size.
_MAX_LEAF_COUNT = 1024
# Vote fractions are underconfident: among 30 intents, a clearly leading class may get only 20% of the votes.
_INVERSE_TEMPERATURE = 3.0


class ForestMethod(SpectralMethod):
    parameter_grid: ClassVar[Mapping[str, Sequence[Any]]] = {
        "n_estimators": [100, 200],
        "max_depth": [10, None],
        "min_samples_leaf": [1, 3],
    }

    @staticmethod
    def create_estimator(is_grid_search: bool = False) -> Any:
        from sklearn.ensemble import RandomForestClassifier

        return RandomForestClassifier(200, max_leaf_nodes=_MAX_LEAF_COUNT, random_state=0, n_jobs=-1)

    @staticmethod
    def export_arrays(estimator: Any) -> dict[str, np.ndarray]:
        """Concatenate the nodes of all trees into one table, in which a leaf is its own child."""
        trees = [tree_estimator.tree_ for tree_estimator in estimator.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in trees[:-1]])
        children = []
        for tree, root in zip(trees, roots):
            child_pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(child_pairs < 0, np.arange(tree.node_count)[:, None], child_pairs))
        return {
            "roots": roots,
            "children": np.concatenate(children).astype(np.int32),
            "features": np.concatenate([tree.feature.clip(0) for tree in trees]).astype(np.uint8),
            "thresholds": np.concatenate([tree.threshold for tree in trees]).astype(np.float32),
            "winners": np.concatenate([tree.value[:, 0].argmax(axis=1) for tree in trees]).astype(np.uint16),
            "class_count": np.array([len(estimator.classes_)]),
        }

    @staticmethod
    def compute_probabilities(arrays: StageArrays, features: np.ndarray) -> np.ndarray:
        return softmax(_INVERSE_TEMPERATURE * np.log(_count_votes(arrays, features) + 0.5))


def _count_votes(arrays: StageArrays, features: np.ndarray) -> np.ndarray:
    """Return the number of trees that predict each class. Each iteration descends one level in all trees."""
    nodes = arrays["roots"]
    while True:
        is_right_branch = features[arrays["features"][nodes]] > arrays["thresholds"][nodes]
        child_nodes = arrays["children"][nodes, is_right_branch.astype(int)]
        if (child_nodes == nodes).all():
            return np.bincount(arrays["winners"][nodes], minlength=arrays["class_count"][0])
        nodes = child_nodes
