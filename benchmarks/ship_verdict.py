"""How often the verdict is yes once the recordings' labels are shuffled.

    python benchmarks/ship_verdict.py CONFIG [CLASSES] [SHUFFLES] [MODEL]

Each shuffle is cross-validated in five folds by recording, by the engine and the scorer of
`uabench ships train`. The model's values are cached, so they are computed once. The config is read
from ./uabench or UABENCH_DATA, and each of its recordings must have one label.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.store.dataset_folder import open_folder
from uabench_hf.tasks.classification.answering import answered_rows, fitted_model
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.folds import FOLDS
from uabench_hf.tasks.classification.sources import Sources, open_configs
from uabench_hf.tasks.classification.splitters import Folds
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.scores.tested import Tested


def main(name: str, classes: str = "", shuffles: str = "200", model: str = "quick") -> None:
    sources, classifier = Sources.of(open_configs(open_folder(), name)), load_classifier(model, {})
    label_map = LabelMap.of(sources.infos, classes or None)
    trial = Trial.within("shuffled", name, label_map.classes)
    label_of = {segment.recording: segment.label for segment in sources.segments}
    random, answers, scores = np.random.default_rng(0), Counter[str](), []
    for _ in range(int(shuffles)):
        labels = random.permutation(list(label_of.values())).tolist()
        shuffled = dict(zip(label_of, labels, strict=True))
        own = sources.only(replace(s, label=shuffled[s.recording]) for s in sources.segments)
        rows = [
            row
            for fit in Experiment(own, label_map, Folds(FOLDS), classifier, [trial]).fits
            for row in answered_rows(fit, trial, fitted_model(fit), fit.partition.test)
        ]
        verdict = Tested(trial, [rows]).scores["verdict"]
        answers[verdict["answer"]] += 1
        scores.append(verdict["score"]["value"])
        print(f"{len(scores)} shuffles: {dict(answers.most_common())}", file=sys.stderr, flush=True)
    print(
        f"{len(label_of)} recordings, {shuffles} shuffles: {dict(answers.most_common())}. Balanced "
        f"accuracy {np.mean(scores):.1%}, deviation {np.std(scores):.1%}, most {max(scores):.1%}."
    )


if __name__ == "__main__":
    main(*sys.argv[1:])
