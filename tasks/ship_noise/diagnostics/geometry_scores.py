"""The domain gap in feature space, from each sampled segment's time-averaged log-mel spectrum.

Rows carry `config`, `label`, `group` and `spectrum_db`, under the conditions of `DC_CONDITIONS`.
As in the paper, distances are cosine distances between spectra in dB below the segment's peak.
"""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from itertools import combinations
from typing import TypedDict

import numpy as np
import scipy

from uabench_hf.acoustics.logmel import mel_centres_hz
from uabench_hf.arrays import Floats
from uabench_hf.errors import unknown_name
from uabench_hf.model_adapters.classifiers.quick import fit_logistic, level_free
from uabench_hf.scoring.intervals import Estimate
from uabench_hf.scoring.labels import GroupedLabels
from uabench_hf.scoring.measures import number, reference_scores
from uabench_hf.scoring.verdict import Verdict, verdict_against_constant
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.tasks.classification.folds import assign_folds
from uabench_hf.tasks.classification.rows import SpectrumRow, rows_by_condition
from uabench_hf.tasks.ship_noise.settings import GeometrySettings

DC_CONDITIONS = {"dc_kept": False, "dc_removed": True}
BAND_EDGES_HZ = (500.0, 2000.0)

Centroids = Mapping[str, Floats]


class ClassGeometry(TypedDict):
    segments: int
    centroid_db: list[float]
    band_fractions: list[float]
    dispersion: float | None


class DatasetGeometry(TypedDict):
    level_db: float
    class_gap: float | None
    classes: dict[str, ClassGeometry]


class MappedPair(TypedDict):
    shared: str
    classes: list[str]
    distance: float | None
    percentile: float | None


class Distances(TypedDict):
    domain_gap: float | None
    median_distance: float | None
    times_class_gap: list[float | None]
    distances: list[list[float | None]]
    mapped_pairs: list[MappedPair]


class PairGeometry(Distances):
    configs: list[str]


class DatasetNaming(TypedDict):
    balanced_accuracy: Estimate
    verdict: Verdict
    chance: float
    """The largest dataset's share of the segments."""
    segments: int
    groups: int


class ConditionGeometry(TypedDict):
    datasets: dict[str, DatasetGeometry]
    pairs: list[PairGeometry]
    name_that_dataset: DatasetNaming | None


class GeometryScores(TypedDict):
    mapping: str
    conditions: dict[str, ConditionGeometry]


def band_fractions(centroid_db: Floats) -> list[float]:
    """Return the shares of linear power in the mel bands below, between and above the edges."""
    power = 10 ** (centroid_db / 10)
    bands = np.searchsorted(BAND_EDGES_HZ, mel_centres_hz(), side="right")
    return (np.bincount(bands, power) / power.sum()).tolist()


def _describe_class(spectra: Floats) -> ClassGeometry:
    centroid = spectra.mean(axis=0)
    return {
        "segments": len(spectra),
        "centroid_db": centroid.round(3).tolist(),
        "band_fractions": band_fractions(centroid),
        "dispersion": number(
            scipy.spatial.distance.cdist(spectra, centroid[None], "cosine").mean()
        ),
    }


def class_gap(centroids: Centroids) -> float | None:
    """Return the mean distance between the classes of one dataset."""
    if len(centroids) < 2:
        return None
    return number(scipy.spatial.distance.pdist(list(centroids.values()), "cosine").mean())


def compare_datasets(
    first: Centroids, second: Centroids, mapped_pairs: Sequence[tuple[str, str, str]]
) -> Distances:
    """Describe all cross-dataset distances, and where each (shared, first, second) pair ranks."""
    distances = scipy.spatial.distance.cdist(list(first.values()), list(second.values()), "cosine")
    gap = number(distances.mean())
    mapped: list[MappedPair] = []
    for shared, one, other in mapped_pairs:
        distance = distances[list(first).index(one), list(second).index(other)]
        percentile = float(np.mean(distances <= distance))
        mapped.append(
            {
                "shared": shared,
                "classes": [one, other],
                "distance": number(distance),
                "percentile": None if gap is None else percentile,
            }
        )
    return {
        "domain_gap": gap,
        "median_distance": number(np.median(distances)),
        "times_class_gap": [
            gap / within if gap is not None and within else None
            for within in (class_gap(first), class_gap(second))
        ],
        "distances": [[number(distance) for distance in row] for row in distances],
        "mapped_pairs": mapped,
    }


def cross_validate(spectra: Floats, labels: Sequence[str], groups: Sequence[str]) -> list[str]:
    """Return each row's label as a logistic regression on the other folds gives it."""
    folds, answers = assign_folds(labels, groups), np.empty(len(labels), dtype=object)
    shapes = level_free(spectra)
    for fold in np.unique(folds):
        rest = np.flatnonzero(folds != fold)
        names, numbers = np.unique(np.asarray(labels)[rest], return_inverse=True)
        weights, offsets = fit_logistic(
            shapes[rest], numbers, len(names), [groups[at] for at in rest]
        )
        answers[folds == fold] = names[(shapes[folds == fold] @ weights + offsets).argmax(1)]
    return [str(answer) for answer in answers]


def name_that_dataset(rows: Sequence[SpectrumRow]) -> DatasetNaming | None:
    """Score a linear model that names a spectrum's dataset, on groups that it has not seen."""
    configs = [row["config"] for row in rows]
    names = sorted(set(configs))
    groups = [f"{row['config']}/{row['group']}" for row in rows]
    if len(names) < 2:
        return None
    spectra = np.array([row["spectrum_db"] for row in rows])
    guesses = np.searchsorted(names, cross_validate(spectra, configs, groups))
    truth = np.searchsorted(names, configs)
    verdict = verdict_against_constant(GroupedLabels(truth, groups, names), guesses)
    return {
        "balanced_accuracy": verdict["score"],
        "verdict": verdict,
        "chance": reference_scores(truth, names)["chance"],
        "segments": len(rows),
        "groups": len(set(groups)),
    }


def _score_condition(settings: GeometrySettings, rows: Sequence[SpectrumRow]) -> ConditionGeometry:
    spectra: dict[tuple[str, str], list[list[float]]] = defaultdict(list)
    for row in rows:
        if row["label"] not in (known := settings.classes.get(row["config"], [])):
            raise unknown_name(f"class of {row['config']}", row["label"], known)
        spectra[row["config"], row["label"]].append(row["spectrum_db"])
    shared_of = settings.shared
    datasets: dict[str, DatasetGeometry] = {}
    centroids = {}
    for config, classes in settings.classes.items():
        present = {
            name: np.array(spectra[config, name]) for name in classes if (config, name) in spectra
        }
        centroids[config] = {name: values.mean(axis=0) for name, values in present.items()}
        datasets[config] = {
            "level_db": float(np.mean(list(centroids[config].values()))),
            "class_gap": class_gap(centroids[config]),
            "classes": {name: _describe_class(values) for name, values in present.items()},
        }
    pairs: list[PairGeometry] = []
    for first, second in combinations(centroids, 2):
        mapped = [
            (shared, one, other)
            for one, shared in shared_of[first].items()
            for other in centroids[second]
            if one in centroids[first] and shared_of[second].get(other) == shared
        ]
        comparison = compare_datasets(centroids[first], centroids[second], mapped)
        pairs.append({"configs": [first, second], **comparison})
    return {"datasets": datasets, "pairs": pairs, "name_that_dataset": name_that_dataset(rows)}


def score_geometry(run: RunFolder) -> GeometryScores:
    settings, rows = GeometrySettings.of(run.info), rows_by_condition(run, SpectrumRow)
    return {
        "mapping": settings.mapping,
        "conditions": {name: _score_condition(settings, rows[name]) for name in DC_CONDITIONS},
    }
