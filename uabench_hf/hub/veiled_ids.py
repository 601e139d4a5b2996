"""Publishing predictions on a user's own recordings without their ids, which hold file names.

Each id gives way to a hash whose key is made from all the ids. Whoever has the config can undo
that, and nobody else can test a guess at one name.
"""

import hmac
from collections.abc import Collection, Mapping
from typing import TypeVar

from uabench_hf.files import json_sha256

Answer = TypeVar("Answer")


def _veils(ids: Collection[str]) -> dict[str, str]:
    key = json_sha256(sorted(ids)).encode()
    return {each: hmac.new(key, each.encode(), "sha256").hexdigest()[:20] for each in ids}


def veiled(predictions: Mapping[str, Answer]) -> dict[str, Answer]:
    """Return the predictions by hash, in an order that says nothing of the names."""
    veils = _veils(predictions)
    return {veils[each]: predictions[each] for each in sorted(predictions, key=veils.__getitem__)}


def unveiled(predictions: Mapping[str, Answer], ids: Collection[str]) -> Mapping[str, Answer]:
    """Return the predictions by id. Those that were not veiled from these ids stay as they are."""
    if predictions.keys() & set(ids):
        return predictions
    id_of = {veil: each for each, veil in _veils(ids).items()}
    return {id_of.get(key, key): answer for key, answer in predictions.items()}
