"""Runs that give a model a picture of each clip."""

import base64
import io

import numpy as np
import pytest
from matplotlib import colormaps
from openai.types.chat import ChatCompletionContentPartParam
from PIL import Image
from pydantic import ConfigDict, TypeAdapter

import uabench_hf
from tests.support.chat_server import completion, scripted_server  # noqa: F401
from uabench_hf.acoustics.spectrogram import spectrogram_png
from uabench_hf.errors import UABenchError

LEFT, RIGHT = 62, 442
FULL_BAND, LOW_BAND = (30, 310, 8000), (330, 470, 500)
FLOOR = colormaps["magma"](0.0, bytes=True)[:3]


def panel(png, band):
    return np.asarray(Image.open(io.BytesIO(png)), dtype=int)[band[0] : band[1], LEFT:RIGHT]


def brightest_hz(png, band, share_of_time):
    column = panel(png, band)[::-1, int(share_of_time * (RIGHT - LEFT))].sum(-1)
    return (np.flatnonzero(column == column.max()).mean() + 0.5) / len(column) * band[2]


@pytest.mark.parametrize(
    ("seconds", "band", "start_hz", "end_hz"),
    [(0.1, FULL_BAND, 1000, 3000), (30, FULL_BAND, 7000, 2000), (10, LOW_BAND, 50, 450)],
)
def test_a_sweep_lies_where_the_axes_say(seconds, band, start_hz, end_hz):
    time_s = np.arange(round(seconds * 16_000)) / 16_000
    cycles = time_s * (start_hz + (end_hz - start_hz) * time_s / seconds / 2)
    png = spectrogram_png(np.sin(2 * np.pi * cycles).astype(np.float32))
    for share in (0.25, 0.5, 0.75):
        expected_hz = start_hz + share * (end_hz - start_hz)
        assert brightest_hz(png, band, share) == pytest.approx(expected_hz, abs=band[2] / 60)
    if band is FULL_BAND:  # one scale for both, so the empty band stays dark
        assert (panel(png, LOW_BAND)[:, (RIGHT - LEFT) // 2] == FLOOR).all()


class Looking:
    takes_spectrogram = True

    def __init__(self):
        self.seen = []

    def identity(self):
        return {"name": "looking"}

    def reply(self, dialogues):
        self.seen += dialogues
        return ["A"] * len(dialogues)


@pytest.mark.parametrize("given", ["spectrogram", "both"])
def test_a_run_gives_the_picture_after_its_control_and_ranks_apart(tiny_data, tmp_path, given):
    model, place = Looking(), {"data": tiny_data, "out": tmp_path, "limit": 3}
    run = uabench_hf.run(model, "tiny-eval", input=given, controls=["silence"], **place)
    assert {each.turn for each in model.seen} == {1, 2, 3}
    first = [each for each in model.seen if each.turn == 1]
    is_dark = [(panel(each.spectrogram, FULL_BAND) == FLOOR).all() for each in first]
    assert is_dark == [False] * 3 + [True] * 3
    for each in model.seen:
        if given == "both":
            assert each.spectrogram == spectrogram_png(each.audio)
        else:
            assert each.spectrogram and len(each.audio) == 0
    assert run.metrics["protocol"]["input"] == given and not run.metrics["standard"]

    again = uabench_hf.run(Looking(), "tiny-eval", input=given, controls=["silence"], **place)
    assert again.metrics == run.metrics
    with pytest.raises(UABenchError, match="input"):
        uabench_hf.run(Looking(), "tiny-eval", controls=["silence"], **place)


@pytest.mark.parametrize(("model", "cause"), [("random", "no pictures"), ("dsp", "classifier")])
def test_a_model_that_cannot_look_is_refused(tiny_data, tmp_path, model, cause):
    with pytest.raises(UABenchError, match=cause):
        uabench_hf.run(model, "tiny-eval", input="both", data=tiny_data, out=tmp_path / "run")
    assert not (tmp_path / "run").exists()


@pytest.mark.parametrize(
    ("given", "types"),
    [("spectrogram", ["image_url", "text"]), ("both", ["image_url", "input_audio", "text"])],
)
def test_a_server_gets_the_picture_in_the_documented_form(
    cli, server, tiny_data, tmp_path, given, types
):
    # OpenAI's client generates these types from the API's specification.
    parts = TypeAdapter(
        list[ChatCompletionContentPartParam], config=ConfigDict(strict=True, extra="forbid")
    )

    def answer(request):
        opening = parts.validate_python(request["messages"][0]["content"])
        assert [part["type"] for part in opening] == types
        head, _, data = opening[0]["image_url"]["url"].partition(",")
        picture = Image.open(io.BytesIO(base64.b64decode(data, validate=True)))
        assert (head, picture.format, picture.size) == ("data:image/png;base64", "PNG", (512, 512))
        return completion()

    server.answer = answer
    model = ["openai:m", "-M", f"base_url={server.url}", "-M", "retries=0"]
    where = ["--config", "tiny-eval", "--data", tiny_data, "--out", tmp_path]
    cli("run", *model, "--input", given, "--limit", 2, *where)
    assert max(len(request["messages"]) for request in server.requests) == 5


def test_questions_about_pictures_resume_under_seeds_and_are_ranked(
    server, tiny_data, tmp_path, monkeypatch
):
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")
    bins = {"Yes": [0, 5], "No": [10, None]}
    question = {"ask": "Is it short?", "value": "duration_s", "about_time": True, "bins": bins}

    def run(**changes):
        return uabench_hf.run(
            "openai:m",
            "tiny-eval",
            data=tiny_data,
            out=tmp_path / "run",
            model_options={"base_url": server.url, "retries": 0, "temperature": 0.7},
            questions={"short": question | {"where": {"l3": ["LFM", "cargo"]}}},
            input="spectrogram",
            seeds=[1, 2],
            **changes,
        )

    with pytest.raises(UABenchError, match="all `seeds` would agree"):
        run(choose="likelihood")
    server.answer = lambda request: completion("B. No")
    whole = run(decoder="final").metrics
    [part] = (tmp_path / "run" / "predictions").iterdir()
    part.write_text("".join(part.read_text().splitlines(keepends=True)[:-1]))
    assert run(decoder="final").metrics == whole
    assert whole["overall"]["over_seeds"]["seeds"] == {"1": 0.5, "2": 0.5}
    [entry] = uabench_hf.leaderboard(tmp_path / "run", data=[tiny_data]).entries
    assert entry["accuracy"] == 0.5 and "input=spectrogram" in entry["protocol"]
