"""A user's encoder, behind the checks that keep its faults out of the scores."""

from collections.abc import Mapping, Sequence
from functools import cached_property
from typing import Any

import numpy as np

from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.front_end import PAPER_FRONT_END
from uabench_hf.arrays import Audio, Floats
from uabench_hf.errors import check_limit
from uabench_hf.model import Encoder
from uabench_hf.model_adapters.encoders.base import MAX_VALUES, KnownEncoder
from uabench_hf.model_adapters.guards import (
    check_repeats,
    checked_rows,
    identity_of,
    is_unchanged,
    needs_of,
)
from uabench_hf.model_adapters.source_hash import source_sha256

# A stored response may have only three digits.
_RESPONSE_WITHIN = 0.01


def has_response(encoder: KnownEncoder, stored: Sequence[float]) -> bool:
    return not stored or is_unchanged(stored, encoder.response()[: len(stored)], _RESPONSE_WITHIN)


class OwnEncoder(KnownEncoder):
    def __init__(self, encoder: Encoder, options_identity: Mapping[str, str]) -> None:
        self._encoder, self._stated = encoder, identity_of(encoder)
        if hasattr(encoder, "identity"):  # which may well leave its options out
            self._stated |= options_identity
        self.name = str(self._stated["name"])
        self.batch_size = max(1, int(getattr(encoder, "batch_size", self.batch_size)))
        rate_hz, self.needs_segment_seconds = needs_of(encoder, self.name)
        self.needs_sample_rate = rate_hz or self.needs_sample_rate
        self._width: int | None = None

    def embed(self, clips: Sequence[Audio]) -> Floats:
        is_checked = self._width is not None
        values = checked_rows(self.name, self._encoder.embed, clips, self._width)
        if not is_checked:
            check_limit(f"What {self.name} gives for a clip", values.shape[1], MAX_VALUES, "values")
            check_repeats(self.name, self._encoder.embed, clips, values)
        self._width = values.shape[1]
        return values

    @cached_property
    def _test_values(self) -> Floats:
        needs = PAPER_FRONT_END.changed(self.needs_sample_rate, self.needs_segment_seconds)
        noise = 0.1 * Draws("test signal").normals(2 * needs.segment_samples).reshape(2, -1)
        noise[1] = np.convolve(noise[1], np.full(8, 0.05), "same")
        return self.embed(list(noise))

    @cached_property
    def _behaviour(self) -> dict[str, Any]:
        return {"source_sha256": source_sha256(self._encoder), "values": self._test_values.shape[1]}

    def response(self) -> list[float]:
        """Tell two encoders of one class apart, such as two layers, by what they make of noise."""
        values, draws = self._test_values.ravel(), Draws("test sums")
        sums = [draws.normals(3 * len(values)).reshape(3, -1) @ values for _ in range(5)]
        return np.concatenate(sums).tolist()

    def identity(self) -> dict[str, Any]:
        has_own = hasattr(self._encoder, "identity")
        return self._stated if has_own else self._stated | self._behaviour

    def cache_key(self) -> Any:
        return [self._stated | self._behaviour, [f"{each:.1e}" for each in self.response()[:3]]]
