"""What the metrics of every ship run share. Rates are fractions."""

import copy
from collections.abc import Callable, Mapping
from functools import lru_cache
from typing import Any, TypeVar

from uabench_hf.files import file_sha256
from uabench_hf.store.run_folder import RunFolder

Scores = TypeVar("Scores")


def scored(scorer: Callable[[RunFolder], Scores], run: RunFolder) -> Scores:
    """Score a run once, though a command wants it for the metrics, the report and the summary."""
    files = [*run.path.glob("run.json"), *run.path.glob("confounds.json")]
    files += sorted(run.path.glob("predictions/*.jsonl"))
    return copy.deepcopy(_score_once(scorer, run, tuple(map(file_sha256, files))))


@lru_cache(64)
def _score_once(
    scorer: Callable[[RunFolder], Any], run: RunFolder, _content: tuple[str, ...]
) -> Any:
    return scorer(run)


def ship_metrics(
    scorer: Callable[[RunFolder], Mapping[str, Any]], run: RunFolder
) -> dict[str, Any]:
    """Return the content of metrics.json."""
    return {
        "kind": run.info.kind,
        "data": {data.config: data.digest for data in run.info.all_data},
        "simulated": any(data.origin == "generated" for data in run.info.all_data),
        **scored(scorer, run),
    }
