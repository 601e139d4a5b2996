"""Sentences that state a record's true values, in forms that `scores.claims` reads."""

from collections.abc import Iterator

from uabench_hf.tasks.dialogue.scores.true_values import TrueValues


def _rounded(value: float) -> str:
    return f"{value:.0f}" if value >= 100 else f"{value:.3g}"


def _hertz(*values: float) -> str:
    *others, last = (f"{_rounded(value)} Hz" for value in values)
    return f"{', '.join(others)} and {last}" if others else last


def _frequencies(truth: TrueValues, center_hz: float) -> Iterator[str]:
    if truth.leaf == "CW":
        yield f"The tone is at {_hertz(center_hz)}."
    elif truth.upward is not None and truth.bandwidth_hz:
        half_hz = truth.bandwidth_hz / 2 if truth.upward else -truth.bandwidth_hz / 2
        start, end = _hertz(center_hz - half_hz), _hertz(center_hz + half_hz)
        yield f"The sweep {'rises' if truth.upward else 'falls'} from {start} to {end}."
    elif truth.tones_hz:
        yield f"Its tones are at {_hertz(*truth.tones_hz)}."
    else:
        yield f"It is centred at {_hertz(center_hz)}."
        if truth.leaf == "OFDM" and truth.bandwidth_hz:
            yield f"Its bandwidth is {_hertz(truth.bandwidth_hz)}."


def stated_values(truth: TrueValues) -> Iterator[str]:
    """A ship's lines are left out, since the channel decides which of them can be heard."""
    if truth.center_hz:
        yield from _frequencies(truth, truth.center_hz)
        if truth.symbol_rate_baud and truth.leaf != "OFDM":
            yield f"The symbol rate is {_rounded(truth.symbol_rate_baud)} baud."
        if truth.signal_s:
            yield f"The signal lasts {_rounded(truth.signal_s)} s."
    if truth.shaft_rate_hz:
        yield f"The shaft rate is {_hertz(truth.shaft_rate_hz)}."
    if truth.blade_rate_hz:
        yield f"The blade rate is {_hertz(truth.blade_rate_hz)}."
