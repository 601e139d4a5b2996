"""From the names and functions that `--augment` and `--control` take to conditions."""

import inspect
import random
import threading
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.front_end import FrontEnd
from uabench_hf.arrays import Audio
from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.files import json_sha256
from uabench_hf.model_adapters.registry import defined_in_file
from uabench_hf.tasks.classification.conditions import Condition, Scene

ConditionArgument = str | Callable[..., Any]

_TEST_DRAWS = 12

_global_generators = threading.Lock()


@contextmanager
def _globally_seeded(seed: int) -> Iterator[None]:
    """Libraries such as audiomentations draw from the global generators."""
    with _global_generators:
        python_state, numpy_state = random.getstate(), np.random.get_state()
        random.seed(seed)
        np.random.seed(seed)
        try:
            yield
        finally:
            random.setstate(python_state)
            np.random.set_state(numpy_state)


@dataclass(frozen=True)
class _OwnChange:
    name: str
    function: Callable[..., Any]
    keywords: frozenset[str]

    def __call__(self, clip: Audio, scene: Scene) -> Audio:
        seed = scene.draws.integer(0, 2**32 - 1)
        offered = {"sample_rate": scene.sample_rate_hz, "rng": np.random.default_rng(seed)}
        try:
            with _globally_seeded(seed):
                returned = self.function(
                    clip.copy(), **{key: offered[key] for key in self.keywords}
                )
            changed = np.asarray(returned, np.float32)
        except Exception as error:
            raise UABenchError(f"{self.name} failed. {type(error).__name__}: {error}") from error
        if changed.shape != clip.shape or not np.isfinite(changed).all():
            raise UABenchError(
                f"{self.name} returned the shape {changed.shape}, or NaN or infinity. It must "
                f"return {len(clip):,} finite samples, as many as it was given."
            )
        return changed


def _own_condition(function: Callable[..., Any], name: str, front_end: FrontEnd) -> Condition:
    signature = inspect.signature(function)
    keywords = frozenset({"sample_rate", "rng"} & signature.parameters.keys())
    try:
        signature.bind(None, **dict.fromkeys(keywords))
    except TypeError as error:
        raise UABenchError(
            f"{name} must take the samples first, and may take the keywords sample_rate and rng: "
            f"{error}."
        ) from None
    change = _OwnChange(name, function, keywords)
    signal = 0.1 * Draws("test signal").normals(front_end.segment_samples)

    def response(draw: int) -> str:
        changed = change(signal, Scene(front_end.sample_rate_hz, Draws("test draw", draw), ""))
        return f"{changed @ signal.astype(np.float64):.2e} {changed.std():.2e} {changed.max():.2e}"

    responses = list(map(response, range(_TEST_DRAWS)))
    if responses != list(map(response, range(_TEST_DRAWS))):
        raise UABenchError(
            f"{name} gives other audio each time, so a run could not repeat it. Let it take the "
            "keyword rng, a seeded NumPy generator, and draw from that."
        )
    # What it does stands for it, so that a change to anything that it imports is noticed too.
    return Condition(name, "your own function", change, json_sha256(responses)[:12])


def conditions_of(
    given: ConditionArgument | Sequence[ConditionArgument],
    kind: str,
    built_in: Mapping[str, Sequence[Condition]],
    front_end: FrontEnd,
) -> list[Condition]:
    """Return the built-in conditions in their fixed order, and then the user's own."""
    every = [given] if isinstance(given, str) or callable(given) else list(given)
    conditions = [each for name, own in built_in.items() if name in every for each in own]
    for item in (item for item in every if callable(item) or item not in built_in):
        if callable(item):
            function, name = item, getattr(item, "__name__", type(item).__name__)
        elif found := defined_in_file(str(item), kind):
            function, name = found[1], item.rpartition(":")[2]
        else:
            raise unknown_name(kind, str(item), [*built_in, "file.py:function"])
        # Runs and reports know a condition by its name, so none may pass for a built-in one.
        if name in built_in or name in (each.name for each in conditions):
            raise UABenchError(f"Another {kind} is already called {name}. Rename your function.")
        conditions.append(_own_condition(function, name, front_end))
    return conditions
