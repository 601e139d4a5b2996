"""Sampling the spectra from which the domain gap is measured."""

from collections.abc import Iterator, Sequence
from itertools import combinations
from pathlib import Path

import numpy as np

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.logmel import log_mel, without_dc
from uabench_hf.console import note, progress
from uabench_hf.dataset_scripts.ships.label_map import LabelMap, mapping_title, shared_labels
from uabench_hf.errors import check_limit
from uabench_hf.grouping import by_key
from uabench_hf.model_adapters.encoders.reframing import first_pieces
from uabench_hf.store.dataset_folder import DatasetFolder
from uabench_hf.store.run_folder import RunData, RunFolder, RunInfo, writing_run
from uabench_hf.tasks.classification.rows import SpectrumRow
from uabench_hf.tasks.classification.segments import Segment, check_has_split
from uabench_hf.tasks.classification.sources import Sources, common_front_end, open_configs
from uabench_hf.tasks.classification.splitters import in_split
from uabench_hf.tasks.ship_noise import kinds
from uabench_hf.tasks.ship_noise.diagnostics.geometry_scores import DC_CONDITIONS
from uabench_hf.tasks.ship_noise.settings import GeometrySettings

SEGMENTS_PER_CLASS = 200
MAX_CONFIGS = 16

_BATCH_SEGMENTS = 64


def _sample(segments: Sequence[Segment], seed: int) -> list[Segment]:
    sampled = []
    for label, own in by_key(segments, lambda each: each.label).items():
        chosen = Draws(seed, "centroid", label).sample(len(own), SEGMENTS_PER_CLASS)
        sampled += [own[at] for at in chosen]
    return sorted(sampled, key=lambda segment: segment.row)


def _spectrum_rows(sources: Sources, segments: Sequence[Segment]) -> Iterator[SpectrumRow]:
    name = sources.title
    clips = np.stack(list(first_pieces(sources.audio.clips(segments), sources.front_end)))
    for condition, remove_dc in DC_CONDITIONS.items():
        features = log_mel(without_dc(clips) if remove_dc else clips)
        spectra = features.mean(axis=2, dtype=np.float64).round(3).tolist()
        for segment, spectrum in zip(segments, spectra, strict=True):
            yield {
                "id": f"{name}/{segment.id}",
                "condition": condition,
                "label": segment.label,
                "group": segment.group,
                "config": name,
                "spectrum_db": spectrum,
            }


def _shared_labels(libraries: Sequence[LabelMap], mapping: str) -> dict[str, dict[str, str]]:
    shared = {each.title: each.shared(mapping) for each in libraries}
    for source, target in combinations(libraries, 2):  # `auto` also joins classes of one name
        of_source, of_target = shared_labels(source, target, mapping)
        shared[source.title] = of_source | shared[source.title]
        shared[target.title] = of_target | shared[target.title]
    return shared


def geometry(
    names: Sequence[str], mapping: str, seed: int, folder: DatasetFolder, out: Path
) -> RunFolder:
    configs = {each.info.name: each for each in open_configs(folder, names)}
    check_limit("The number of configs", len(configs), MAX_CONFIGS, "configs")
    for config in configs.values():
        check_has_split(config.info, "train")
    sources = {name: Sources.of([config]) for name, config in configs.items()}
    sampled = {name: _sample(in_split(each, "train"), seed) for name, each in sources.items()}
    front_end = common_front_end({name: each.front_end for name, each in sources.items()})
    settings = GeometrySettings(
        front_end=front_end.stored(),
        seed=seed,
        segments_per_class=SEGMENTS_PER_CLASS,
        mapping=mapping_title(mapping),
        classes={name: config.info.classes for name, config in configs.items()},
        shared=_shared_labels([LabelMap.of([each.info]) for each in configs.values()], mapping),
    )
    first, *others = (RunData.of(config.info) for config in configs.values())
    info = RunInfo(
        **first.model_dump(),
        other_data=others,
        kind=kinds.GEOMETRY,
        model={"name": "log-mel centroids"},
        settings=settings.stored(),
        expected_rows=len(DC_CONDITIONS) * sum(map(len, sampled.values())),
    )
    for config in configs.values():
        note(config.summary())
    with writing_run(out, info) as run:
        if len(run.rows()) < info.expected_rows:
            attempt = run.next_attempt()
            with progress(None, "Spectra", info.expected_rows, "spectrum") as bar:
                for name, own in sources.items():
                    for start in range(0, len(sampled[name]), _BATCH_SEGMENTS):
                        batch = sampled[name][start : start + _BATCH_SEGMENTS]
                        rows = list(_spectrum_rows(own, batch))
                        run.append(rows, attempt)
                        bar.update(len(rows))
    return run
