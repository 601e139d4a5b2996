"""The stored questions and reference answers. The protocol is the paper's; the wording is ours."""

from collections.abc import Sequence
from functools import cache

from uabench_hf.acoustics.active_sources import ActiveSource, Chirp
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.ship_source import ShipSource
from uabench_hf.taxonomy import L1_NAMES, UA_BENCH, Leaf, Taxonomy, letter_of

_CLOSING = "Pick the one option that fits best, and reply with its capital letter alone."
_TURN_1 = (
    "Was this underwater sound sent on purpose, or is it noise given off by a vessel?",
    "Listen to this hydrophone clip. Is it a deliberate transmission or a platform's own noise?",
    "Decide where this underwater sound comes from: a transmitter, or a craft under way.",
    "Does this clip hold a signal that someone chose to send, or the running noise of a platform?",
    "Here is a sound picked up under water. Did equipment emit it by design, or is it a "
    "by-product?",
    "Sort this underwater clip by its origin: an intended signal, or noise that a craft gives off.",
    "Is the source in this clip transmitting deliberately, or only making noise as it operates?",
    "Judging by what you hear, is this a purposely emitted waveform or the noise of a moving "
    "craft?",
)
_TURN_2 = {
    "active": (
        "So the signal was sent on purpose. Which kind is it?",
        "You took this for an active signal. Now name its type.",
        "Given that it is a deliberate transmission, which waveform does it use?",
        "The clip is active, then. Narrow it down to one signal type.",
        "Staying with active signals, which of these matches the clip?",
        "Since a transmitter produced this sound, what exactly did it send?",
        "Now that the source is settled as active, choose the family and the class.",
        "Go one level finer: which of these describes the signal?",
    ),
    "passive": (
        "So the sound is radiated noise. Which kind of craft makes it?",
        "You took this for a passive source. Now name its type.",
        "Given that it is a platform's own noise, which platform is it?",
        "The clip is passive, then. Narrow it down to one type of craft.",
        "Staying with passive sources, which of these matches the clip?",
        "Go one level finer: which of these describes the source?",
    ),
}
_TURN_3 = (
    "In a sentence or two, say which features of the sound led you to that choice. Speak only of "
    "your own choice, and go beyond repeating its name or definition. If the clip gave you little "
    "to go on, say so and do not make anything up."
)

_FRAMES = (
    "This is {l1}, namely {l2}. The evidence: {0}, {1} and {2}.",
    "I hear {0}, {1} and {2}, which mark {l2} and so {l1}.",
    "With {0}, {1} and {2}, the clip is {l1} that belongs with {l2}.",
)
_L1_PHRASES = {"active": "a deliberate transmission", "passive": "radiated noise"}
_L2_PHRASES = {
    "pulse": "a detection pulse",
    "communication": "a communication signal",
    "ship_noise": "the sound of a craft under way",
}
_ACTIVE_CUES = {
    "CW": ("a single tone", "steady frequency", "narrowband structure"),
    "LFM": ("a constant sweep rate", "a straight time-frequency trajectory", "a linear {}sweep"),
    "HFM": (
        "a time-varying sweep rate",
        "a curved time-frequency trajectory",
        "a nonlinear {}sweep",
    ),
    "2FSK": ("two discrete frequency states", "symbol-wise frequency switching", "even symbols"),
    "4FSK": ("four discrete frequency states", "symbol-wise frequency switching", "even symbols"),
    "BPSK": ("two phase states", "phase reversal between symbols", "one carrier"),
    "QPSK": ("four phase states", "symbol-wise phase-state transitions", "one carrier"),
    "OFDM": ("regularly spaced subcarriers", "simultaneous multicarrier structure", "a flat band"),
}

TEMPLATE_COUNT = len(_TURN_1) * 24
"""Template numbers below this reach every pair of wordings equally often, in either branch."""


def _with_options(question: str, names: Sequence[str], taxonomy: Taxonomy) -> str:
    options = [f"{letter_of(at)}. {taxonomy.option_text(name)}" for at, name in enumerate(names)]
    return "\n".join([question, "Options:", *options, _CLOSING])


@cache
def questions(l1: str, template: int, taxonomy: Taxonomy = UA_BENCH) -> tuple[str, str, str]:
    second, first = divmod(template, len(_TURN_1))
    return (
        _with_options(_TURN_1[first], L1_NAMES, taxonomy),
        _with_options(_TURN_2[l1][second % len(_TURN_2[l1])], taxonomy.branch(l1), taxonomy),
        _TURN_3,
    )


def _ship_cues(ship: ShipSource) -> list[str]:
    tones_hz = [line.frequency_hz for line in ship.lines]
    spread = "spanning a broad frequency range"
    if max(tones_hz) <= 250:
        spread = "concentrated in the low-frequency band"
    elif max(tones_hz) <= 1200 and min(tones_hz) < 250:
        spread = "spread across the low-to-mid-frequency band"
    density = (
        "sparse" if len(tones_hz) <= 4 else "moderate-density" if len(tones_hz) <= 7 else "dense"
    )
    depth = ship.modulations[0].depth
    strength = "weak" if depth <= 0.09 else "moderate" if depth <= 0.14 else "strong"
    return [
        f"tonal components {spread}",
        f"{density} discrete tonal structure",
        f"{strength} periodic amplitude modulation",
    ]


def reference_explanation(leaf: Leaf, signal: ActiveSource | ShipSource, draws: Draws) -> str:
    if isinstance(signal, ShipSource):
        cues = _ship_cues(signal)
    else:
        direction = "up" if isinstance(signal, Chirp) and signal.upward else "down"
        cues = [cue.format(direction) for cue in _ACTIVE_CUES[leaf.name]]
    return draws.choice(_FRAMES).format(*cues, l1=_L1_PHRASES[leaf.l1], l2=_L2_PHRASES[leaf.l2])
