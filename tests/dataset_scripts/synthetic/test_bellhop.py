import numpy as np
import pytest

from uabench_hf.acoustics import Environment, arrivals, bellhop
from uabench_hf.acoustics.channel import impulse_response, keep_echoes
from uabench_hf.dataset_scripts.synthetic.build import base_name, define_corpus
from uabench_hf.dataset_scripts.synthetic.plan import plan_rows
from uabench_hf.taxonomy import leaf_named

pytest.importorskip("pelagic", reason="needs the bellhop extra")


def water(range_m):
    return Environment([0, 40, 100], [1520, 1515, 1505], 20, 70, range_m, 1700, 1.8, 0.5)


def test_both_engines_give_the_same_complex_response():
    solutions = arrivals(water(1500)), bellhop.trace_beams(water(1500), 200, 3000, fan_deg=40)
    ours, theirs = (
        np.fft.rfft(impulse_response([keep_echoes(each, 200, 99, True, True)], 8000)[0], 16000)
        for each in solutions
    )
    assert np.linalg.norm((ours - theirs)[100:400]) < 0.05 * np.linalg.norm(ours[100:400])


@pytest.mark.parametrize(
    ("range_m", "beams"),
    [(500, [1000, 4000]), (30_001, [3001, 6002]), (50e3, [5000, 8000]), (1e5, [8000])],
)
def test_the_papers_beam_and_retry_rules(monkeypatch, range_m, beams):
    tried = []
    monkeypatch.setattr(bellhop, "trace_beams", lambda _, __, count: tried.append(count) or [])
    assert not bellhop.bellhop_arrivals(water(range_m), 1000)
    assert tried == beams


def test_records_name_their_engine_and_ships_use_six_frequencies():
    corpus, cargo = define_corpus(engine="bellhop"), leaf_named("cargo")
    assert base_name(corpus, "replica") == "replica-bellhop"
    assert {
        row["engine"] for row in plan_rows(corpus, leaf_named("OFDM"), range(16000, 16001))
    } == {"bellhop"}
    record = corpus.realize(corpus.source(cargo, 1), 0)
    assert [each.frequency_hz for each in record.responses] == [50, 100, 200, 400, 800, 1600]
    assert np.abs(corpus.render(record)).max() == pytest.approx(0.95, abs=1e-4)


def test_a_missing_engine_is_refused_not_replaced(monkeypatch, cli, tmp_path):
    monkeypatch.setattr("uabench_hf.errors.find_spec", lambda name: None)
    refusal = cli("build", "--engine", "bellhop", "--data", tmp_path, status=1).err
    assert 'pip install "pelagic==0.5.0"' in refusal
