"""Whether a model hears the vessel or the day, on the ships that passed on every one of three days.

    python benchmarks/ship_days.py [CONFIG] [MODEL]

The same recordings are labelled by vessel and by day. Each is then cross-validated with recordings
held out, and with the other of the two held out. The config is read from ./uabench or UABENCH_DATA.
"""

import sys
from collections import defaultdict
from dataclasses import replace

from uabench_hf.dataset_scripts.ships.label_map import LabelMap
from uabench_hf.model_adapters.registry import load_classifier
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.store.dataset_folder import open_folder
from uabench_hf.tasks.classification.answering import answered_rows, fitted_model
from uabench_hf.tasks.classification.experiment import Experiment
from uabench_hf.tasks.classification.sources import Sources, fact_of, open_configs
from uabench_hf.tasks.classification.splitters import Folds
from uabench_hf.tasks.classification.trial import Trial

DAYS = 3


def main(name: str = "shipsear", model: str = "probe:acoustic") -> None:
    sources, classifier = Sources.of(open_configs(open_folder(), name)), load_classifier(model, {})
    days_of = defaultdict(set)
    for segment in sources.segments:
        days_of[segment.vessel].add(segment.day)
    regular = [s for s in sources.segments if s.vessel and len(days_of[s.vessel]) == DAYS]
    print(f"{len({s.recording for s in regular})} recordings, {len(regular):,} segments")
    for asked, other in (("vessel", "day"), ("day", "vessel")):
        classes = sorted({fact_of(segment, asked) for segment in regular})
        label_map = LabelMap.of(sources.infos).relabelled(asked, [{c: c for c in classes}])
        trial = Trial.within(asked, name, classes)
        for unit in ("recording", other):
            own = sources.only(
                replace(s, label=fact_of(s, asked), group=fact_of(s, unit)) for s in regular
            )
            rows = [
                row
                for fit in Experiment(own, label_map, Folds("all"), classifier, [trial]).fits
                for row in answered_rows(fit, trial, fitted_model(fit), fit.partition.test)
            ]
            truth, answers = (
                [classes.index(r[key]) for r in rows] for key in ("label", "predicted")
            )
            labels = GroupedLabels(truth, [row["recording"] for row in rows], classes)
            score = labels.scores(answers)["balanced_accuracy"]
            print(
                f"Which of {len(classes)} {asked}s, each {unit} held out: balanced accuracy "
                f"{score['value']:.1%} [{score['low']:.1%}, {score['high']:.1%}], over recordings"
            )


if __name__ == "__main__":
    main(*sys.argv[1:])
