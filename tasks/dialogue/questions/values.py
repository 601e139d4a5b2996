"""The values that a question can name: true values, columns and source parameters."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from uabench_hf.tasks.dialogue.questions.definition import Value
from uabench_hf.tasks.dialogue.scores.true_values import true_values_of
from uabench_hf.taxonomy import Taxonomy

NamedValues = dict[str, Value | None]


def _derived(leaf: str, is_pulse: bool, cells: Mapping[str, Any]) -> dict[str, object]:
    truth = true_values_of(leaf, cells)
    baud, is_fsk = truth.symbol_rate_baud, leaf in ("2FSK", "4FSK")
    symbols = round(baud * truth.signal_s) if baud and truth.signal_s else None
    return truth.model_dump(exclude={"leaf", "clip_s"}) | {
        "tone_count": 1 if leaf == "CW" else len(truth.tones_hz) or None,
        "symbol_count": 1 if is_pulse else symbols,
        "modulation_index": (
            round(truth.spacing_hz / baud, 6) if is_fsk and baud and truth.spacing_hz else None
        ),
    }


def named_values(cells: Mapping[str, Any], taxonomy: Taxonomy) -> NamedValues:
    """Return a record's single values, from its columns. A true value hides its namesakes."""
    leaf, parameters = taxonomy.leaves[cells["l3"]], {}
    with suppress(ValueError, TypeError):
        parameters = dict(json.loads(cells.get("source_parameters") or "{}"))
    labels = {"l1": leaf.l1, "l2": leaf.l2, "l3": leaf.name}
    values = {**parameters, **cells, **labels, **_derived(leaf.name, leaf.l2 == "pulse", cells)}
    values.pop("source_parameters", None)
    return {
        name.casefold(): each for name, each in values.items() if isinstance(each, Value | None)
    }
