"""How often `uabench ships assess` claims success once the recordings' labels are shuffled.

    python benchmarks/ship_verdict.py CONFIG [SHUFFLES]

The config is read from ./uabench or UABENCH_DATA. Each of its recordings must have one label.
"""

import sys
from collections import Counter
from dataclasses import replace

import numpy as np

from uabench_hf.model_adapters.classifiers.quick import SpectraEncoder
from uabench_hf.model_adapters.encoders.base import values_of
from uabench_hf.store.dataset_folder import open_folder
from uabench_hf.tasks.classification.pooling import recordings_of
from uabench_hf.tasks.classification.rows import answer_row
from uabench_hf.tasks.classification.sources import Sources, open_configs
from uabench_hf.tasks.classification.trial import Trial
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import cross_validate
from uabench_hf.tasks.ship_noise.scores.assessment import verdict_on
from uabench_hf.tasks.ship_noise.scores.transfer import pooled_answers


def main(name: str, shuffles: str = "300") -> None:
    sources = Sources.of(open_configs(open_folder(), name))
    segments = sources.segments
    descriptions = values_of(sources.audio.clips(segments), SpectraEncoder()).read()
    direction = Trial.within("quick", name, sources.infos[0].classes)
    label_of = {segment.recording: segment.label for segment in segments}
    random, outcomes = np.random.default_rng(0), Counter[str]()
    for _ in range(int(shuffles)):
        labels = random.permutation(list(label_of.values())).tolist()
        shuffled = dict(zip(label_of, labels, strict=True))
        relabelled = [replace(each, label=shuffled[each.recording]) for each in segments]
        answers = cross_validate(
            descriptions, [each.label for each in relabelled], [each.group for each in segments]
        )
        pairs = zip(relabelled, answers, strict=True)
        rows = [answer_row(each, "", {"predicted": answer}) for each, answer in pairs]
        outcomes[verdict_on(pooled_answers(direction, recordings_of(rows)))["outcome"]] += 1
    print(f"{len(label_of)} recordings, {shuffles} shuffles: {dict(outcomes.most_common())}")


if __name__ == "__main__":
    main(*sys.argv[1:])
