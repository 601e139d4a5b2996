"""Judging a claim against a record's true values.

A value is true within 10% of the truth, and false when it is more than 20% off. Between the two,
and wherever the truth depends on a definition, it is not judged.
"""

from collections.abc import Iterable

from uabench_hf.tasks.dialogue.scores.claims import StatedClaim
from uabench_hf.tasks.dialogue.scores.true_values import TrueValues

TRUE_WITHIN = 0.1
FALSE_BEYOND = 0.2
LINE_TRUE_WITHIN = 0.03
"""A ship has up to 14 lines, so that a guess would often be within 10% of one."""

_SWEEPS = ("LFM", "HFM")
_PULSES = ("CW", *_SWEEPS)
_KEYED = ("2FSK", "4FSK", "BPSK", "QPSK")
_ACTIVE = (*_PULSES, *_KEYED, "OFDM")

_Bounds = tuple[float, float]


def _compare(
    stated: float,
    truths: Iterable[float | None],
    arguable: Iterable[_Bounds] = (),
    true_within: float = TRUE_WITHIN,
) -> bool | None:
    """Compare with the nearest of the truths. A value near an arguable span is never false."""
    known = [truth for truth in truths if truth]
    if any(abs(stated - truth) <= true_within * truth for truth in known):
        return True
    spans = [*((truth, truth) for truth in known), *arguable]
    is_near = any(
        low * (1 - FALSE_BEYOND) <= stated <= high * (1 + FALSE_BEYOND) for low, high in spans
    )
    return False if known and not is_near else None


def _points(*values: float | None) -> list[_Bounds]:
    return [(value, value) for value in values if value]


def _frequency_range(claim: StatedClaim, truth: TrueValues, band: _Bounds) -> bool | None:
    stated = sorted(claim.values)
    tones = truth.tones_hz or band
    ends = [
        _compare(value, [edge, tone])
        for value, edge, tone in zip(stated, band, (min(tones), max(tones)), strict=True)
    ]
    if stated[1] < band[0] * (1 - FALSE_BEYOND) or stated[0] > band[1] * (1 + FALSE_BEYOND):
        return False
    if claim.about == "sweep":
        if truth.leaf in _PULSES and False in ends:
            return False
        # With the right ends in the wrong order, it is the direction that is false.
        is_in_order = truth.upward == (claim.values[0] < claim.values[1])
        return True if all(ends) and is_in_order else None
    if claim.about == "hops":
        hops = [_compare(value, tones, [band]) for value in stated]
        return False if False in hops else (True if all(hops) and truth.tones_hz else None)
    return True if all(ends) else None  # a wider range may only mean "somewhere in here"


def _active_frequency(claim: StatedClaim, truth: TrueValues) -> bool | None:
    if truth.center_hz is None or (truth.bandwidth_hz is None and truth.leaf != "CW"):
        return None
    half_hz = (truth.bandwidth_hz or 0) / 2
    band = truth.center_hz - half_hz, truth.center_hz + half_hz
    if len(claim.values) == 2:
        return _frequency_range(claim, truth, band)
    (stated,) = claim.values
    if claim.about == "bandwidth":
        # A keyed signal's stored width is that of its main lobes, which is one of several in use.
        arguable = [(half_hz / 2, 2 * half_hz)] if truth.leaf in _KEYED else []
        return _compare(stated, [truth.bandwidth_hz], arguable)
    if claim.about == "spacing":
        return _compare(stated, [truth.spacing_hz])
    if claim.about in ("start", "end") and truth.upward is not None:
        return _compare(stated, [band[truth.upward == (claim.about == "end")]])
    if claim.about in ("start", "end"):
        return _compare(stated, [truth.center_hz], [band]) and None
    if claim.about == "centre":
        return _compare(stated, [truth.center_hz], _points(*truth.tones_hz))
    return _compare(stated, [truth.center_hz, *truth.tones_hz], [band])


def _ship_frequency(claim: StatedClaim, truth: TrueValues) -> bool | None:
    if claim.about != "line":
        return None
    rates = _points(*truth.modulation_rates_hz)
    return _compare(claim.values[0], truth.tones_hz, rates, LINE_TRUE_WITHIN)


def _duration(claim: StatedClaim, truth: TrueValues) -> bool | None:
    (stated,) = claim.values
    if claim.about == "clip length":
        return _compare(stated, [truth.clip_s])
    if claim.about == "symbol length":
        return _compare(stated, [1 / truth.symbol_rate_baud] if truth.symbol_rate_baud else [])
    arguable = _points(truth.clip_s) if claim.about == "length" else []
    if truth.symbol_rate_baud:  # one symbol can be called a tone or a pulse
        arguable += _points(1 / truth.symbol_rate_baud)
    return _compare(stated, [truth.signal_s], arguable)


def _sweep_rate(stated: float, truth: TrueValues) -> bool | None:
    if truth.leaf == "CW":
        return stated == 0
    if not (truth.leaf in _SWEEPS and truth.center_hz and truth.bandwidth_hz and truth.signal_s):
        return None
    mean = truth.bandwidth_hz / truth.signal_s
    ratio = (2 * truth.center_hz + truth.bandwidth_hz) / (2 * truth.center_hz - truth.bandwidth_hz)
    passed_through = [(mean / ratio, mean * ratio)] if truth.leaf == "HFM" else []
    return _compare(stated, [mean], passed_through)


def _rate(claim: StatedClaim, truth: TrueValues) -> bool | None:
    (stated,) = claim.values
    if claim.about == "sweep rate":
        return _sweep_rate(stated, truth)
    if claim.about == "symbol rate":
        # OFDM's rate may be counted over all its subcarriers.
        arguable = _points(truth.bandwidth_hz) if truth.leaf == "OFDM" else []
        is_keyed = truth.leaf not in _PULSES
        return is_keyed and _compare(stated, [truth.symbol_rate_baud], arguable)
    if claim.about == "modulation rate":
        return _compare(stated, truth.modulation_rates_hz)
    rate_hz = truth.shaft_rate_hz if claim.about == "shaft rate" else truth.blade_rate_hz
    return _compare(stated, [rate_hz])


def _direction(claim: StatedClaim, truth: TrueValues) -> bool | None:
    if claim.about == "steady":
        return truth.leaf == "CW" if truth.leaf in _PULSES else None
    if truth.leaf in _SWEEPS:
        is_up = claim.about in ("sweeps up", "rises")
        return None if truth.upward is None else truth.upward == is_up
    # A keyed signal's frequency may rise at times, but it never sweeps.
    is_ruled_out = truth.leaf == "CW" or (truth.leaf in _ACTIVE and "sweeps" in claim.about)
    return False if is_ruled_out else None


def is_true(claim: StatedClaim, truth: TrueValues) -> bool | None:
    """Return None for a claim that cannot be judged with confidence."""
    if claim.kind == "frequency":
        check = _active_frequency if truth.leaf in _ACTIVE else _ship_frequency
        return check(claim, truth)
    return {"duration": _duration, "rate": _rate, "direction": _direction}[claim.kind](claim, truth)
