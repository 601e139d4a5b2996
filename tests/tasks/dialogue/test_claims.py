"""Are the frequencies, durations, rates and directions that an explanation states true?"""

import json
import re
import shutil
from pathlib import Path

import numpy as np
import pytest

import uabench_hf
from uabench_hf.model_adapters.baselines import ConstantModel
from uabench_hf.tasks.dialogue.scores.claim_checks import is_true
from uabench_hf.tasks.dialogue.scores.claims import claims_in
from uabench_hf.tasks.dialogue.scores.true_values import (
    TRUE_VALUES_FILE,
    TrueValues,
    true_values_of,
)

DATA = Path(__file__).parents[2] / "data"

DOWN = TrueValues(
    leaf="LFM", clip_s=10, signal_s=1.2, center_hz=2500, bandwidth_hz=1000, upward=False
)
TONE = TrueValues(leaf="CW", clip_s=0.5, signal_s=0.5, center_hz=1200)
FSK = TrueValues(
    leaf="2FSK",
    clip_s=8,
    signal_s=8,
    center_hz=1000,
    bandwidth_hz=600,
    symbol_rate_baud=100,
    spacing_hz=400,
    tones_hz=(800, 1200),
)
SHIP = TrueValues(
    leaf="cargo",
    clip_s=20,
    signal_s=20,
    tones_hz=(50, 310),
    shaft_rate_hz=2,
    blade_rate_hz=8,
    modulation_rates_hz=(2, 8, 31),
)


def judged(text, truth):
    """Return, for example, "frequency+ duration-" for a true frequency and a false duration."""
    verdicts = ((claim.kind, is_true(claim, truth)) for claim in claims_in(text))
    return " ".join(kind + "-+"[verdict] for kind, verdict in verdicts if verdict is not None)


@pytest.mark.parametrize(
    ("truth", "text", "expected"),
    [
        (
            DOWN,
            "A linear upsweep from 100 Hz to 200 Hz, lasting 25 seconds",
            "direction- frequency- duration-",
        ),
        (
            DOWN,
            "The pitch falls from 3 kHz to about 2,000 Hz over 1.2 s.",
            "direction+ frequency+ duration+",
        ),
        (DOWN, "It sweeps from 2 to 3 kHz.", "direction-"),
        (DOWN, "A 1200 ms down-chirp in a 10-second clip", "direction+ duration+ duration+"),
        (DOWN, "**Bandwidth:** 1 kHz\n**Centre frequency:** 5 kHz", "frequency+ frequency-"),
        (DOWN, "It starts at 3 kHz and ends near 1 kHz.", "frequency+ frequency-"),
        (DOWN, "A 1 kHz wide chirp centred on 2.5 kHz, at 830 Hz/s", "frequency+ frequency+ rate+"),
        (DOWN, "It is a downsweep rather than an upsweep.", "direction+"),
        (DOWN, "The frequency stays constant, at 50 baud.", "direction- rate-"),
        (DOWN, "The pulse lasts 10 seconds.", "duration-"),
        (TONE, "A 1.2 kHz tone lasting half a second", "frequency+ duration+"),
        (TONE, "A rising pitch at 400 Hz", "direction- frequency-"),
        (
            FSK,
            "It alternates between 800 and 1200 Hz at 100 symbols per second",
            "frequency+ rate+",
        ),
        (FSK, "Tones at 800 Hz and 3 kHz, spaced 400 Hz apart", "frequency+ frequency- frequency+"),
        (
            FSK,
            "A 400 Hz tone spacing, and a bandwidth of 600 Hz at about 1 kHz",
            "frequency+ frequency+",
        ),
        (DOWN, "The sweep in this clip lasts 1.2 s. The clip is 3 s long.", "duration+ duration-"),
        (DOWN, "The sweep covers a band from 2 to 3 kHz.", "frequency+"),
        (FSK, "Each symbol lasts 10 ms.", "duration+"),
        (
            SHIP,
            "A shaft rate of 120 rpm, a 30 Hz blade rate and a line at 50 Hz",
            "rate+ rate- frequency+",
        ),
        (SHIP, "Tonals at 310 and 700 Hz, with modulation at 8 Hz", "frequency+ frequency- rate+"),
    ],
)
def test_plain_statements_are_judged(truth, text, expected):
    assert judged(text, truth) == expected


@pytest.mark.parametrize(
    ("truth", "text"),
    [
        (TONE, "Its bandwidth is 240 Hz."),
        (TONE, "Its bandwidth is 2 Hz."),
        (TONE, "A tone at 1400 Hz"),
        (TONE, "There is no upsweep, and it does not last 25 seconds."),
        (TONE, "Sonar pings are typically at 5 kHz. An LFM would sweep upward."),
        (TONE, "The frequency falls within the sonar band, and the level rises."),
        (TONE, "A tone at 1 200 Hz or 1,2 kHz, lasting twenty-five seconds"),
        (TONE, "Sampled at 16 kHz, with an echo lasting 3 s."),
        (TONE, "There is no hopping, glide, or upward sweep."),
        (DOWN, "A 1 kHz sweep"),
        (DOWN, "An upsweep or a downsweep?"),
        (DOWN, "The pitch rises and falls."),
        (DOWN, "A constant frequency slope, with an increasing sweep rate."),
        (DOWN, "The signal lies between 1 and 5 kHz, and lasts over 0.5 s."),
        (DOWN, "The pulse starts at 4 s, and repeats every 3 seconds."),
        (DOWN, "It lasts 10 seconds."),
        (FSK, "Each tone lasts 10 ms, with a frequency shift of 200 Hz."),
        (SHIP, "Most energy is below 500 Hz, and power drops with increasing frequency."),
        (SHIP, "Broadband noise from 10 to 1000 Hz, with an engine at 900 rpm."),
    ],
)
def test_what_is_not_plain_is_left_unjudged(truth, text):
    assert judged(text, truth) == ""


def labels_of(claim, record):
    """Return the model's labels for the words of a claim."""
    text = " ".join(re.sub(r"[*`]", "", record["text"].lower()).split())

    def places(words):
        found = re.finditer(re.escape(re.sub(r"[*`]", "", words.lower())), text)
        return {at for each in found for at in range(*each.span())}

    alike = [label for label in record["claims"] if label["kind"] == claim.kind]
    labels = [label for label in alike if places(label["quote"]) & places(claim.words)]
    if claim.kind == "direction":  # "from 2 to 3 kHz" gives it, where the label quotes "climbs"
        return labels or alike
    listed = [each for each in claims_in(record["text"]) if each.words == claim.words]
    if len(labels) == len(listed) > 1:  # "tonals at 230 Hz and 1.9 kHz" has a label for each
        return [labels[listed.index(claim)]]
    return labels


def test_at_most_2_percent_of_model_labelled_claims_are_judged_wrongly():
    """The explanations and labels are a model's, written without sight of the parser."""
    lines = (DATA / "model-labelled-explanations.jsonl").read_text("utf-8").splitlines()
    is_right = []
    for record in map(json.loads, lines):
        cells = record | {"source_parameters": json.dumps(record["source_parameters"])}
        truth = true_values_of(record["leaf"], cells)
        for claim in claims_in(record["text"]):
            if (verdict := is_true(claim, truth)) is not None:
                labels = {label["is_true"] for label in labels_of(claim, record)}
                is_right.append(labels == {verdict})
    assert len(lines) >= 200 and len(is_right) >= 250
    assert is_right.count(False) <= 0.02 * len(is_right)


def test_the_authors_parameters_are_read_too():
    def values(leaf, **source):
        cells = {"duration_s": 9, "center_frequency_hz": 1000, "bandwidth_hz": 600}
        return true_values_of(leaf, cells | {"source_parameters": json.dumps(source)})

    sweep = values("LFM", pulse_width_s=1.2, sweep_direction="downsweep")
    assert (sweep.signal_s, sweep.upward) == (1.2, False)
    keyed = values("2FSK", symbol_rate_baud=100, modulation_index_h=4, num_symbols=800)
    assert (keyed.signal_s, keyed.tones_hz) == (8, (800, 1200))
    assert values("CW", pulse_width_s="long") == TrueValues(leaf="CW", clip_s=9, center_hz=1000)


class Measuring:
    """Calls everything CW, and states the strongest frequency that it measures."""

    def identity(self):
        return {"name": "measuring"}

    def reply(self, dialogues):
        return [
            self.explain(each.audio) if each.turn == 3 else ConstantModel("CW").reply([each])[0]
            for each in dialogues
        ]

    def explain(self, audio):
        peak_hz = np.abs(np.fft.rfft(audio)).argmax() * 16_000 / len(audio) or 20
        return f"A tone at {peak_hz:.0f} Hz. The clip is {len(audio) / 16_000:.2f} s long."


def test_a_run_is_scored_reported_and_shown_with_its_claims(cli, tiny_data, tmp_path):
    out = tmp_path / "run"
    run = uabench_hf.run(Measuring(), "tiny-eval", controls=["silence"], data=tiny_data, out=out)
    heard, silent = (run.metrics["claims"][name] for name in ("original", "silence"))
    assert heard["n"] == 16 and heard["rates"]["frequency"]["false"]["value"] == 0
    assert heard["rates"]["frequency"]["true"]["value"] >= 0.5
    assert heard["rates"]["rate"]["no_claim"]["value"] == 1
    assert silent["rates"]["duration"]["true"]["value"] == 1
    assert silent["rates"]["all"]["false"]["value"] == 1

    # As release 0.2 stored it.
    stored = shutil.copytree(out, tmp_path / "stored")
    (stored / TRUE_VALUES_FILE).unlink()
    assert "could not be checked: measuring" in cli("report", stored, "--data", tmp_path).out
    assert uabench_hf.score(stored, data=tiny_data).metrics["claims"] == run.metrics["claims"]
    assert "Is the explanation true?" in cli("report", stored, "--data", tmp_path).out
    tone = next(each for each in run.to_pandas()["id"] if each.startswith("cw"))
    shown = run.show(tone, out=tmp_path / "clip.wav", data=tiny_data)
    assert re.search(r"True: \d+ hz \(frequency\)", str(shown))
