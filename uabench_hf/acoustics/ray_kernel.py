"""The compiled core of the eigenray solver.

A ray keeps its slowness p = cos(angle) / c, and in a layer of constant gradient it is a circular
arc, so its range, time and length are closed forms in p. The two endpoints cut the water column
into three spans: above, between and below. Every path crosses the middle span once, may add an
excursion above or below or both (each covering its span twice), and may add whole cycles through
all three. An eigenray is a p at which such a path is exactly as long as the range.

Units are metres and seconds. `z` and `c` are the profile, with both endpoints among its nodes.
"""

import math

import numpy as np

from uabench_hf.acoustics.compiling import compiled
from uabench_hf.arrays import Floats

_compiled = compiled(error_model="numpy")

AMPLITUDE, PHASE, DELAY, LENGTH, LAUNCH, SURFACE, BOTTOM = range(7)
_COLUMNS = 7

# BELLHOP drops a ray once bottom bounces have left it less than this.
BOUNCE_FLOOR = 0.005
# Ray theory diverges at a caustic, so no path may exceed spherical spreading by more than 12 dB.
MAX_FOCUSING = 4.0
# Eight steps a band can miss a close pair of paths; 32 finds as many as 512.
_STEPS_PER_BAND = 32
_EDGE_MARGIN = 1e-13

Span = tuple[float, float, float, float, bool]
"""Range, its derivative by p, time, length, and whether the ray turned before the boundary."""
Spans = tuple[Span, Span, Span]


@_compiled
def _span(z: Floats, c: Floats, start: int, stop: int, p: float, timed: bool) -> Span:
    reach = slope = time = length = 0.0
    step = 1 if stop > start else -1
    sine_in = math.sqrt(max(1 - (p * c[start]) ** 2, 1e-30))
    for node in range(start, stop, step):
        c_in, c_out = c[node], c[node + step]
        thickness = abs(z[node + step] - z[node])
        gradient = (c_out - c_in) / thickness
        if p * c_out >= 1:  # the arc levels out inside this layer
            radius = 1 / (p * gradient)
            if timed:
                time += math.atanh(sine_in) / gradient
                length += radius * math.asin(sine_in)
            return reach + radius * sine_in, slope - radius / (p * sine_in), time, length, True
        sine_out = math.sqrt(1 - (p * c_out) ** 2)
        # Written without dividing by the gradient, which may be tiny.
        advance = p * thickness * (c_in + c_out) / (sine_in + sine_out)
        reach += advance
        slope += advance / (p * sine_in * sine_out)
        if timed and abs(c_out - c_in) < 1e-9:
            length += thickness / sine_in
            time += thickness / (sine_in * c_in)
        elif timed:
            sine_fall = p * gradient * advance
            time += (
                math.log1p((c_out - c_in) / c_in) + math.log1p(sine_fall / (1 + sine_out))
            ) / gradient
            bend = p * (c_out**2 - c_in**2) / (c_out * sine_in + c_in * sine_out)
            length += math.asin(bend) / (p * gradient)
        sine_in = sine_out
    return reach, slope, time, length, False


@_compiled
def _spans(z: Floats, c: Floats, upper: int, lower: int, p: float, timed: bool) -> Spans:
    return (
        _span(z, c, upper, 0, p, timed),
        _span(z, c, upper, lower, p, timed),
        _span(z, c, lower, len(z) - 1, p, timed),
    )


@_compiled
def _whole_path(spans: Spans, up: int, down: int, cycles: int) -> tuple[float, float, float, float]:
    above, between, below = spans
    a, m, b = 2 * (up + cycles), 1 + 2 * cycles, 2 * (down + cycles)
    return (
        a * above[0] + m * between[0] + b * below[0],
        a * above[1] + m * between[1] + b * below[1],
        a * above[2] + m * between[2] + b * below[2],
        a * above[3] + m * between[3] + b * below[3],
    )


@_compiled
def _cycles_needed(spans: Spans, up: int, down: int, range_m: float) -> float:
    """Return the fractional number of cycles; where it is whole, there is an eigenray."""
    above, between, below = spans[0][0], spans[1][0], spans[2][0]
    left = range_m - between - 2 * (up * above + down * below)
    return min(left / (2 * (above + between + below)), 1e9)


@_compiled
def _reflection(p: float, water_speed: float, bottom_speed: complex, density: float) -> complex:
    """Return Rayleigh's coefficient, from the vertical slownesses on either side of the seabed."""
    water = density * math.sqrt(max(water_speed**-2 - p * p, 0.0))
    seabed = np.sqrt(1 / (bottom_speed * bottom_speed) - p * p)
    if seabed.imag > 0:  # the wave must decay with depth
        seabed = -seabed
    return (water - seabed) / (water + seabed)


@_compiled
def _slowness_grid(c: Floats, upper: int, lower: int, steepest: float) -> Floats:
    """Return (bands, steps + 1) falling slownesses. Range is smooth in p only within a band.

    A band ends where a turning point passes a node that is faster than all nearer ones.
    """
    barrier = c[upper : lower + 1].max()
    speeds = [barrier]
    for start, stop, step in ((upper - 1, -1, -1), (lower + 1, len(c), 1)):
        record = barrier
        for node in range(start, stop, step):
            if c[node] > record:
                record = c[node]
                speeds.append(record)
    speeds.sort()
    grid = np.empty((len(speeds), _STEPS_PER_BAND + 1))
    bands = 0
    for at in range(len(speeds)):
        is_last = at == len(speeds) - 1
        high = (1 - _EDGE_MARGIN) / speeds[at]
        low = steepest if is_last else max((1 + _EDGE_MARGIN) / speeds[at + 1], steepest)
        if low < high:
            for step in range(_STEPS_PER_BAND + 1):
                share = step / _STEPS_PER_BAND
                # Crowded towards the edges, where the range changes fastest.
                share = share**3 if is_last else math.sin(share * math.pi / 2) ** 2
                grid[bands, step] = high + (low - high) * share
            bands += 1
    return grid[:bands]


@_compiled
def _find_root(
    z: Floats,
    c: Floats,
    ends: tuple[int, int],
    shape: tuple[int, int, int],
    range_m: float,
    p_long: float,
    p_short: float,
    p: float,
) -> float:
    """Return the p between two that overshoot and fall short, by safeguarded Newton steps."""
    for _ in range(70):
        reach, slope, _, _ = _whole_path(_spans(z, c, ends[0], ends[1], p, False), *shape)
        if abs(reach - range_m) < 1e-3:
            break
        if reach > range_m:
            p_long = p
        else:
            p_short = p
        p -= (reach - range_m) / slope
        if not (p - p_long) * (p - p_short) < 0:
            p = (p_long + p_short) / 2
    return p


@_compiled
def _describe(
    row: Floats,
    z: Floats,
    c: Floats,
    source: int,
    receiver: int,
    shape: tuple[int, int, int],
    range_m: float,
    bottom: tuple[complex, float],
    p: float,
) -> bool:
    """Fill in one path, and return whether it counts."""
    up, down, cycles = shape
    spans = _spans(z, c, min(source, receiver), max(source, receiver), p, True)
    reach, slope, time, length = _whole_path(spans, up, down, cycles)
    surface_bounces = 0 if spans[0][4] else up + cycles
    bottom_bounces = 0 if spans[2][4] else down + cycles
    reflection = _reflection(p, c[-1], *bottom) if bottom_bounces else 1 + 0j
    bounce_gain = abs(reflection) ** bottom_bounces
    # Rounding keeps a nearly level ray from coming closer than about a part in ten thousand.
    if not abs(reach - range_m) <= 1 + 1e-3 * range_m or bounce_gain < BOUNCE_FLOOR:
        return False

    # The energy between rays p and p + dp spreads over a ring at the receiver's range.
    launch_sine = math.sqrt(1 - (p * c[source]) ** 2)
    arrival_sine = math.sqrt(1 - (p * c[receiver]) ** 2)
    intensity = p * c[source] * c[receiver] / (reach * abs(slope) * launch_sine * arrival_sine)
    # Each refractive turn brings a caustic; a negative slope means the last one is still ahead.
    caustics = up + down + 2 * cycles - surface_bounces - bottom_bounces - (slope < 0)
    starts_upwards = up == 1 if source < receiver else down == 0

    row[AMPLITUDE] = min(math.sqrt(intensity), MAX_FOCUSING / length) * bounce_gain
    row[PHASE] = math.pi * (surface_bounces + caustics / 2) + bottom_bounces * math.atan2(
        reflection.imag, reflection.real
    )
    row[DELAY] = time + p * (range_m - reach)
    row[LENGTH] = length + range_m - reach
    row[LAUNCH] = math.degrees(math.asin(-launch_sine if starts_upwards else launch_sine))
    row[SURFACE] = surface_bounces
    row[BOTTOM] = bottom_bounces
    return True


@_compiled
def find_paths(
    z: Floats,
    c: Floats,
    source: int,
    receiver: int,
    range_m: float,
    bottom: tuple[complex, float],
    fan_rad: float,
    capacity: int,
) -> Floats:
    """Return one row per eigenray, stopping at `capacity` rows."""
    ends = upper, lower = min(source, receiver), max(source, receiver)
    paths = np.empty((capacity, _COLUMNS))
    found = 0
    for band in _slowness_grid(c, upper, lower, math.cos(fan_rad) / c[source]):
        before = _spans(z, c, upper, lower, band[0], False)
        gain_before = 1.0 if before[2][4] else abs(_reflection(band[0], c[-1], *bottom))
        for step in range(1, len(band)):
            p_before, p_after = band[step - 1], band[step]
            after = _spans(z, c, upper, lower, p_after, False)
            gain_after = 1.0 if after[2][4] else abs(_reflection(p_after, c[-1], *bottom))
            for up, down in ((0, 0), (1, 0), (0, 1), (1, 1)):
                first = _cycles_needed(before, up, down, range_m)
                last = _cycles_needed(after, up, down, range_m)
                # Where fewer cycles are needed, the same number of them overshoots.
                p_long, p_short = (p_before, p_after) if first < last else (p_after, p_before)
                fewest = max(0, math.floor(min(first, last)) + 1)
                for cycles in range(fewest, math.floor(max(first, last)) + 1):
                    if max(gain_before, gain_after) ** (cycles + down) < BOUNCE_FLOOR / 2:
                        break
                    share = min(max((cycles - first) / (last - first), 0.01), 0.99)
                    guess = p_before + (p_after - p_before) * share
                    shape = (up, down, cycles)
                    p = _find_root(z, c, ends, shape, range_m, p_long, p_short, guess)
                    row = paths[found]
                    found += _describe(row, z, c, source, receiver, shape, range_m, bottom, p)
                    if found == capacity:
                        return paths
            before, gain_before = after, gain_after
    return paths[:found]
