"""Each source against the physics that defines it, measured with scipy on the waveform."""

from dataclasses import replace

import numpy as np
import pytest
from scipy import signal

from uabench_hf.acoustics.active_sources import Chirp, Fsk, Ofdm, Psk, Tone, root_raised_cosine
from uabench_hf.acoustics.ambient import ambient_spectrum
from uabench_hf.acoustics.draws import Draws
from uabench_hf.acoustics.ship_source import Modulation, ShipSource, TonalLine

RATE = 16000


def seconds(samples):
    return np.arange(len(samples)) / RATE


def frequency_track(samples):
    phase = np.unwrap(np.angle(signal.hilbert(samples.astype(float))))
    return (np.diff(phase[::160]) * 100 / (2 * np.pi))[10:-10]


def test_a_tone_is_a_sine_from_phase_zero_to_its_last_sample():
    samples = Tone(7499.9, 1, 160_000).render(Draws())
    np.testing.assert_allclose(samples, np.sin(2 * np.pi * 7499.9 * seconds(samples)), atol=1e-5)


@pytest.mark.parametrize("law", ["linear", "hyperbolic"])
def test_chirps_follow_their_law(law):
    chirp = Chirp(3000, 2000, 32_000, law, True, 0.0)
    samples = chirp.render(Draws())
    expected = signal.chirp(seconds(samples), 2000, 2, 4000, law, phi=-90)
    np.testing.assert_allclose(samples, expected, atol=1e-4)
    track = frequency_track(samples)
    straight = track if law == "linear" else 1 / track
    assert abs(np.corrcoef(straight, np.arange(len(track)))[0, 1]) > 0.999999
    np.testing.assert_array_equal(replace(chirp, upward=False).render(Draws()), samples[::-1])


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("index", [0.5, 1, 3.5])
def test_clean_fsk_demodulates_without_error(order, index):
    source = Fsk(2500, 1, 200 * 80, order, 80, index)
    symbols = source.render(Draws(1)).reshape(200, 80)
    tones = 2500 + index * 200 * (np.arange(order) - (order - 1) / 2)
    energy = np.abs(symbols @ np.exp(2j * np.pi * np.outer(np.arange(80) / RATE, tones)))
    np.testing.assert_array_equal(energy.argmax(axis=1), source.symbols(Draws(1)))
    assert set(np.bincount(energy.argmax(axis=1))) == {200 // order}


@pytest.mark.parametrize("order", [2, 4])
@pytest.mark.parametrize("roll_off", [None, 0.5, 0.9])
@pytest.mark.parametrize("width", [9, 64])
def test_clean_psk_demodulates_without_error(order, roll_off, width):
    source = Psk(4321.5, 1, 300 * width, order, width, roll_off)
    samples = source.render(Draws(2))
    mixed = samples * np.exp(-2j * np.pi * 4321.5 * seconds(samples))
    angles = np.angle(mixed.reshape(300, width).sum(axis=1)) - np.pi / 4
    decided = np.rint(angles * order / (2 * np.pi)).astype(int) % order
    np.testing.assert_array_equal(decided, source.symbols(Draws(2)))


def test_psk_shaping_filters_the_rectangular_waveform():
    source = Psk(2000, 1, 60 * 40, 4, 40, 0.5)
    taps = root_raised_cosine(np.arange(-240, 241) / 40, 0.5)
    twice = np.convolve(taps, taps)
    assert np.abs(twice[480 + 40 :: 40]).max() < 0.005 * twice[480]  # Nyquist's criterion
    rectangles = np.repeat(np.exp(1j * np.pi * (source.symbols(Draws()) / 2 + 0.25)), 40)
    baseband = np.convolve(rectangles, taps / taps.sum(), "same")
    expected = (baseband * np.exp(2j * np.pi * 2000 * seconds(baseband))).real
    np.testing.assert_allclose(source.render(Draws()), expected, atol=1e-4)


@pytest.mark.parametrize(("bandwidth", "prefix"), [(500, 0), (640, 0.125), (4000, 0.5)])
def test_clean_ofdm_demodulates_without_error(bandwidth, prefix):
    useful = 512 * RATE // bandwidth
    guard = round(useful * prefix)
    source = Ofdm(5000.3, bandwidth, 3 * (useful + guard), 512, prefix, 3)
    samples = source.render(Draws(3))
    mixed = (samples * np.exp(-2j * np.pi * 5000.3 * seconds(samples))).reshape(3, -1)
    carriers = np.fft.fft(mixed[:, guard:])[:, np.arange(-256, 256)]
    decided = np.floor(np.angle(carriers) / (np.pi / 2)).astype(int) % 4
    np.testing.assert_array_equal(decided, source.symbols(Draws(3)))
    if guard:  # a window that starts inside the prefix sees the same symbol, rotated
        early = np.fft.fft(mixed[:, :useful])[:, np.arange(-256, 256)]
        np.testing.assert_allclose(np.abs(early), np.abs(carriers), rtol=0.02)


SHIP = ShipSource(
    frames=120 * RATE,
    blades=4,
    shaft_rate_hz=7.0,
    corner_hz=300,
    slope_db_per_octave=6,
    modulations=(Modulation(7.0, 0.2, 1.0), Modulation(28.0, 0.15, 2.0)),
    lines=(TonalLine(120.0, 6, 0.0), TonalLine(640.0, 10, 1.0)),
)


def test_the_continuum_is_flat_then_falls_6_db_an_octave():
    hertz, density = signal.welch(SHIP.continuum(Draws()), RATE, nperseg=4000)
    level = 10 * np.log10(density)
    flat, falling = (hertz > 20) & (hertz < 260), (hertz > 400) & (hertz < 7500)
    assert np.polyfit(np.log2(hertz[flat]), level[flat], 1)[0] == pytest.approx(0, abs=0.15)
    assert np.polyfit(np.log2(hertz[falling]), level[falling], 1)[0] == pytest.approx(-6, abs=0.05)


def test_tones_stand_at_their_level_above_the_continuum_in_one_hertz():
    hertz, density = signal.welch(SHIP.continuum(Draws()), RATE, nperseg=RATE)
    tones = SHIP.tones()
    for line in SHIP.lines:
        phasor = np.mean(tones * np.exp(-2j * np.pi * line.frequency_hz * seconds(tones)))
        local = density[np.abs(hertz - line.frequency_hz) <= 20].mean()
        assert 10 * np.log10(2 * abs(phasor) ** 2 / local) == pytest.approx(line.level_db, abs=0.2)


@pytest.mark.parametrize("slope", [0, 10 * np.log10(2), 6, 9])
def test_the_planned_tonal_ratio_is_the_rendered_one(slope):
    ship = replace(SHIP, slope_db_per_octave=slope, frames=30 * RATE)
    measured = 10 * np.log10(ship.tones().var() / ship.continuum(Draws()).var())
    assert measured == pytest.approx(ship.tonal_ratio_db, abs=0.15)


def test_the_envelope_beats_at_the_shaft_and_blade_rates():
    level = np.abs(SHIP.continuum(Draws()))
    for rate_hz, depth in [(7, 0.2), (28, 0.15), (13, 0)]:
        beat = 2 * abs(np.mean(level * np.exp(2j * np.pi * rate_hz * seconds(level))))
        assert beat / level.mean() == pytest.approx(depth, abs=0.015)


def test_doppler_scales_a_ships_tones_as_resampling_would():
    short = replace(SHIP, frames=RATE)
    tones = short.sped_up(1.25).tones()
    np.testing.assert_allclose(tones[::4], short.tones()[::5], atol=1e-4)


@pytest.mark.parametrize(
    ("wind_mps", "shipping", "hertz", "level_db"),
    [
        (10, 0, 1000, 67.9),  # wind: 50 + 7.5 sqrt(10) - 40 log10(1.4)
        (4, 0, 4000, 51.3),  # wind: 50 + 7.5 sqrt(4) + 20 log10(4) - 40 log10(4.4)
        (0, 1, 100, 77.2),  # shipping: 40 + 20 (1 - 0.5) + 26 log10(0.1) - 60 log10(0.13)
    ],
)
def test_ambient_noise_has_the_wenz_levels(wind_mps, shipping, hertz, level_db):
    noise = np.fft.irfft(ambient_spectrum(60 * RATE, wind_mps, shipping, Draws()))
    bins_hz, density = signal.welch(noise, RATE, nperseg=RATE)
    near = density[np.abs(bins_hz - hertz) <= 10]
    assert 10 * np.log10(near.mean()) == pytest.approx(level_db, abs=0.4)
