import json

import numpy as np
import pytest
from sklearn.metrics import accuracy_score, f1_score

import uabench_hf
from uabench_hf.tasks.dialogue.metric import UABench
from uabench_hf.taxonomy import LEAVES


def test_leaf_numbers_score_as_in_scikit_learn():
    draws = np.random.default_rng(0)
    truth = draws.integers(13, size=500)
    predicted = np.where(draws.random(500) < 0.5, truth, draws.integers(13, size=500))
    scores = UABench().compute(predictions=predicted, references=truth)
    for level, attribute in {"l1": "l1", "l2": "l2", "l3": "name"}.items():
        names = np.array([getattr(leaf, attribute) for leaf in LEAVES])
        assert scores[f"{level}_accuracy"] == accuracy_score(names[truth], names[predicted])
    # A leaf of the wrong category is gated out, so it is no false alarm of that leaf.
    passes = [LEAVES[a].l1 == LEAVES[b].l1 for a, b in zip(truth, predicted, strict=True)]
    gated = np.where(passes, predicted, -1)
    expected = f1_score(truth, gated, labels=range(13), average="macro")
    assert scores["l3_macro_f1"] == pytest.approx(expected, abs=1e-4)
    assert "intervals" not in scores


def test_groups_give_the_intervals_of_a_run(tiny_data, tmp_path):
    run = uabench_hf.run("random", "tiny-eval", data=tiny_data, out=tmp_path)
    rows = run.to_pandas()
    scores = UABench().compute(
        predictions=rows["replies"], references=rows["label"], groups=rows["group"]
    )
    assert scores["intervals"] == run.metrics["intervals"]["original"]
    assert scores["intervals"]["l1_accuracy"]["low"] < scores["l1_accuracy"]
    json.dumps(scores, allow_nan=False)


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ({"predictions": ["LFN", "CW"]}, "LFN"),
        ({"predictions": [0, 13]}, r"predictions\[1\] is 13"),
        ({"predictions": [0, -1]}, "0 to 12"),
        ({"predictions": [True, False]}, "0 to 12"),
        ({"predictions": np.zeros((2, 13))}, "argmax"),
        ({"groups": ["a"]}, "2 predictions but 1 groups"),
        ({"groups": "ab"}, "must be a list"),
        ({"groups": ["a", None]}, r"groups\[1\]"),
    ],
)
def test_mistakes_are_named(arguments, cause):
    with pytest.raises(uabench_hf.UABenchError, match=cause):
        UABench().compute(**{"predictions": [0, 1], "references": [0, 1]} | arguments)
