"""A scikit-learn random forest kept as plain arrays, so that storing it needs no pickle."""

from dataclasses import dataclass

import numpy as np

from uabench_hf.arrays import Floats, Ints


@dataclass(frozen=True)
class Forest:
    """All trees' nodes in one table. A leaf is its own child."""

    roots: Ints
    children: Ints
    feature: Ints
    threshold: Floats
    class_odds: Floats

    @classmethod
    def fit(
        cls, features: Floats, labels: Ints, classes: int, trees: int, min_leaf: int, seed: int = 0
    ) -> "Forest":
        from sklearn.ensemble import RandomForestClassifier

        model = RandomForestClassifier(
            trees, min_samples_leaf=min_leaf, class_weight="balanced", random_state=seed
        ).fit(features, labels)
        grown = [estimator.tree_ for estimator in model.estimators_]
        roots = np.cumsum([0] + [tree.node_count for tree in grown[:-1]])
        children = []
        for root, tree in zip(roots, grown, strict=True):
            pairs = np.column_stack([tree.children_left, tree.children_right])
            children.append(root + np.where(pairs < 0, np.arange(tree.node_count)[:, None], pairs))
        seen_odds = np.concatenate([tree.value[:, 0] for tree in grown])
        class_odds = np.zeros((len(seen_odds), classes), dtype=np.float32)
        class_odds[:, model.classes_] = seen_odds
        return cls(
            roots=roots,
            children=np.concatenate(children),
            feature=np.concatenate([tree.feature for tree in grown]).clip(0),
            threshold=np.concatenate([tree.threshold for tree in grown]),
            class_odds=class_odds,
        )

    def odds(self, features: Floats) -> Floats:
        """Return (rows, classes), as `predict_proba` does."""
        values = features.astype(np.float32)  # what scikit-learn compares
        rows = np.arange(len(values))[:, None]
        nodes = np.broadcast_to(self.roots, (len(values), len(self.roots)))
        while True:
            goes_right = values[rows, self.feature[nodes]] > self.threshold[nodes]
            below = self.children[nodes, goes_right.astype(int)]
            if np.array_equal(below, nodes):
                return self.class_odds[nodes].mean(axis=1)
            nodes = below
