"""Two properties of the recipes: whether geometry gives the class away, and what the profile costs.

python -m benchmarks.shortcuts
"""

import numpy as np
import pandas as pd
from sklearn.ensemble import RandomForestClassifier
from sklearn.model_selection import GroupKFold, cross_val_score

from uabench_hf.dataset_scripts.synthetic.build import define_corpus
from uabench_hf.dataset_scripts.synthetic.corpus import Corpus
from uabench_hf.dataset_scripts.synthetic.plan import plan_rows
from uabench_hf.taxonomy import LEAVES

GEOMETRY = ["source_depth_m", "receiver_depth_m", "water_depth_m", "range_m", "profile", "seabed"]


def planned(corpus: Corpus, step: int) -> pd.DataFrame:
    return pd.DataFrame(
        row
        for leaf in LEAVES
        for row in plan_rows(corpus, leaf, range(1, corpus.source_count(leaf) + 1, step))
    )


def geometry_accuracy(recipe: str, step: int) -> None:
    rows = planned(define_corpus(recipe), step).sample(frac=1, random_state=0)
    rows = rows.groupby("l3").head(1000)
    forest = RandomForestClassifier(30, min_samples_leaf=5, random_state=0)
    features, folds = pd.get_dummies(rows[GEOMETRY]), GroupKFold(3)
    scores = cross_val_score(forest, features, rows["l3"], groups=rows["source_id"], cv=folds)
    print(f"{recipe}: geometry alone names {np.mean(scores):.1%} of {len(rows):,} records' leaves")


def profile_sensitivity() -> None:
    corpus = define_corpus()
    settings = corpus.settings()
    settings["recipe"]["channel"]["profiles"][0]["sound_speed_mps"][1] -= 0.1
    listed, changed = (len(planned(each, 60)) for each in (corpus, Corpus(**settings)))
    print(f"replica: 0.1 m/s less at 5 m keeps {changed / listed - 1:+.0%} records ({listed:,})")


if __name__ == "__main__":
    geometry_accuracy("ocean", 28)
    geometry_accuracy("replica", 25)
    profile_sensitivity()
