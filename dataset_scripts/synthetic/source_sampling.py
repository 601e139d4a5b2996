"""Drawing a source's parameters from a recipe. The order of the draws is frozen."""

import math

from uabench_hf.acoustics.active_sources import ActiveSource, Chirp, Fsk, Ofdm, Psk, Tone
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.ship_source import Modulation, ShipSource, TonalLine
from uabench_hf.dataset_scripts.synthetic.recipe import CorpusRecipe, ShipClass, Subband
from uabench_hf.errors import UABenchError
from uabench_hf.model import SAMPLE_RATE_HZ

_ATTEMPTS = 1000
_MAX_RELATIVE_BANDWIDTH = 0.9
_NOMINAL_TONE_BANDWIDTH = 0.2
_MIN_LINE_SPACING_HZ = 3.0
_HARMONIC_JITTER_HZ = 0.3
_OTHER_MODULATION_HZ = (1.0, 80.0)
_ORDERS = {"2FSK": 2, "4FSK": 4, "BPSK": 2, "QPSK": 4}


def _phase(draws: Draws) -> float:
    return draws.uniform(0, 2 * math.pi)


def _pulse(
    leaf: str, center_hz: float, widest_hz: float, subband: Subband, draws: Draws
) -> ActiveSource | None:
    frames = round(round(draws.uniform(*subband.pulse_s), 1) * SAMPLE_RATE_HZ)
    if not frames:
        return None
    if leaf == "CW":
        return Tone(center_hz, round(_NOMINAL_TONE_BANDWIDTH * center_hz, 2), frames)
    if widest_hz < subband.min_chirp_hz:
        return None
    bandwidth_hz = round(draws.uniform(subband.min_chirp_hz, widest_hz), 1)
    upward = draws.uniform() < 0.5
    if leaf == "LFM":
        return Chirp(center_hz, bandwidth_hz, frames, "linear", upward, 0.0)
    return Chirp(center_hz, bandwidth_hz, frames, "hyperbolic", upward, _phase(draws))


def _keyed(
    leaf: str, center_hz: float, target_hz: float, recipe: CorpusRecipe, draws: Draws
) -> ActiveSource | None:
    rules, order = recipe.communication, _ORDERS[leaf]
    index = draws.choice(rules.fsk_indices) if leaf.endswith("FSK") else 0.0
    hertz_per_baud = (order - 1) * index + 2
    symbol_frames = round(SAMPLE_RATE_HZ * hertz_per_baud / target_hz)
    most_symbols = int(rules.max_duration_s * SAMPLE_RATE_HZ) // symbol_frames
    if most_symbols < rules.min_symbols:
        return None
    frames = symbol_frames * draws.integer(rules.min_symbols, most_symbols)
    bandwidth_hz = hertz_per_baud * SAMPLE_RATE_HZ / symbol_frames
    if index:
        return Fsk(center_hz, bandwidth_hz, frames, order, symbol_frames, index)
    roll_off = draws.choice(rules.psk_roll_offs)
    return Psk(center_hz, bandwidth_hz, frames, order, symbol_frames, roll_off)


def _ofdm(
    center_hz: float, target_hz: float, recipe: CorpusRecipe, draws: Draws
) -> ActiveSource | None:
    rules = recipe.communication
    bandwidth_hz = min(rules.ofdm_bandwidths_hz, key=lambda allowed: abs(allowed - target_hz))
    subcarriers = draws.choice(rules.ofdm_subcarriers)
    prefix = draws.choice(rules.ofdm_cyclic_prefixes)
    symbol_frames = round((1 + prefix) * subcarriers * SAMPLE_RATE_HZ / bandwidth_hz)
    fitting = int(rules.max_duration_s * SAMPLE_RATE_HZ) // symbol_frames
    if not fitting:
        return None
    count = draws.integer(1, min(rules.ofdm_max_symbols, fitting))
    return Ofdm(center_hz, bandwidth_hz, count * symbol_frames, subcarriers, prefix, count)


def _attempt(
    leaf: str, subband: Subband, recipe: CorpusRecipe, draws: Draws
) -> ActiveSource | None:
    low_hz, high_hz = recipe.band_hz
    center_hz = round(draws.uniform(*subband.center_hz), 1)
    room_hz = 2 * min(center_hz - low_hz, high_hz - center_hz)
    widest_hz = min(_MAX_RELATIVE_BANDWIDTH * center_hz, room_hz)
    if leaf in ("CW", "LFM", "HFM"):
        return _pulse(leaf, center_hz, widest_hz, subband, draws) if room_hz >= 0 else None
    is_ofdm = leaf == "OFDM"
    narrowest_hz = min(recipe.communication.ofdm_bandwidths_hz) if is_ofdm else subband.min_modem_hz
    if widest_hz < narrowest_hz:
        return None
    target_hz = round(draws.uniform(narrowest_hz, widest_hz), 1)
    if is_ofdm:
        source = _ofdm(center_hz, target_hz, recipe, draws)
    else:
        source = _keyed(leaf, center_hz, target_hz, recipe, draws)
    # Snapping to whole samples changes the bandwidth, and can push it out of the band.
    return source if source and source.bandwidth_hz <= room_hz else None


def sample_active(leaf: str, subband: Subband, recipe: CorpusRecipe, draws: Draws) -> ActiveSource:
    for _ in range(_ATTEMPTS):
        if source := _attempt(leaf, subband, recipe, draws):
            return source
    raise UABenchError(
        f"The recipe leaves no room for a {leaf} signal centred in {list(subband.center_hz)} Hz: "
        "check band_hz, that subband's bandwidths and the durations."
    )


def _lines(
    ship: ShipClass, shaft_hz: float, blade_hz: float, draws: Draws
) -> tuple[TonalLine, ...]:
    low_hz, high_hz = ship.tone_band_hz
    count = draws.integer(*ship.tones)
    shaft_orders, blade_orders = (
        range(math.ceil(low_hz / rate_hz), math.floor(high_hz / rate_hz) + 1)
        for rate_hz in (shaft_hz, blade_hz)
    )
    pool_size = len(shaft_orders) + len(blade_orders)
    harmonics = min(max(count // 3, 1), 3) if pool_size else 0
    lines: list[TonalLine] = []
    for attempt in range(_ATTEMPTS):
        # A small pool can run out of harmonics that are far enough apart.
        if len(lines) < harmonics and attempt < _ATTEMPTS // 10:
            at = draws.integer(0, pool_size - 1) - len(shaft_orders)
            origin = "shaft" if at < 0 else "blade"
            exact_hz = shaft_orders[at] * shaft_hz if at < 0 else blade_orders[at] * blade_hz
            line_hz = exact_hz + draws.uniform(-_HARMONIC_JITTER_HZ, _HARMONIC_JITTER_HZ)
        else:
            origin, line_hz = "machinery", draws.uniform(low_hz, high_hz)
        apart = all(abs(line_hz - line.frequency_hz) >= _MIN_LINE_SPACING_HZ for line in lines)
        if apart and low_hz <= line_hz <= high_hz:
            lines.append(
                TonalLine(line_hz, draws.uniform(*ship.tone_level_db), _phase(draws), origin)
            )
        if len(lines) == count:
            return tuple(lines)
    raise UABenchError(
        f"The recipe's tone_band_hz {list(ship.tone_band_hz)} cannot hold {count} tones."
    )


def sample_ship(leaf: str, recipe: CorpusRecipe, draws: Draws) -> ShipSource:
    ship = recipe.ships[leaf]
    frames = round(draws.uniform(*recipe.ship_duration_s) * SAMPLE_RATE_HZ)
    blades = draws.choice(ship.blades)
    shaft_hz = draws.uniform(*ship.shaft_rate_hz)
    main = draws.uniform(*ship.main_modulation)
    modulations = [Modulation(rate, main, _phase(draws)) for rate in (shaft_hz, blades * shaft_hz)]
    modulations += [
        Modulation(
            draws.uniform(*_OTHER_MODULATION_HZ),
            draws.uniform(ship.modulation_floor, 0.85 * main),
            _phase(draws),
        )
        for _ in range(draws.integer(1, 4))
    ]
    return ShipSource(
        frames=frames,
        blades=blades,
        shaft_rate_hz=shaft_hz,
        corner_hz=draws.uniform(*ship.corner_hz),
        slope_db_per_octave=draws.uniform(*ship.slope_db_per_octave),
        modulations=tuple(modulations),
        lines=_lines(ship, shaft_hz, blades * shaft_hz, draws),
    )
