"""The page, as its readers use it: in Chromium, on a phone, in the dark and on paper."""

import re
import shutil
import subprocess
from base64 import b64decode
from collections import Counter

import numpy as np
import pytest

from tests.support.browser import opened
from tests.support.made_runs import made_rows, made_run, replies_naming
from uabench_hf import write_report
from uabench_hf.acoustics.audio import decode, encode_flac
from uabench_hf.api.runs import write_run_report
from uabench_hf.errors import UABenchError
from uabench_hf.report.formats import html
from uabench_hf.report.formats.html import render_html
from uabench_hf.report.formats.page_clips import silent_clips, thinned, with_audio
from uabench_hf.report.section import Outcomes, Sample, Samples, Section, Table
from uabench_hf.store.run_clips import kept_clip

SCRIPT = '</dd><script>document.title = "ran"</script><img src="x" onerror="document.title=1">'
LAPTOP, PHONE = {"width": 1280, "height": 800}, {"width": 390, "height": 800}


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    """Two runs on the same 26 samples: one always says LFM, and the other is always right."""
    root, rows = tmp_path_factory.mktemp("page"), made_rows({"original": 1}, 1, sampled=2)
    stubborn = [row | {"replies": replies_naming(row["label"], "LFM", SCRIPT)} for row in rows]
    return [made_run(root / "a", stubborn, SCRIPT, 0.5), made_run(root / "b", rows, clip_s=0.5)]


@pytest.fixture(scope="module")
def browser_page(runs):
    with opened(write_report(runs[0].path.parent)[0]) as page:
        yield page


@pytest.fixture
def page(browser_page):
    yield browser_page
    browser_page.set_viewport_size(LAPTOP)
    browser_page.emulate_media(color_scheme="light")
    browser_page.evaluate(
        """() => {
            for (const each of document.querySelectorAll('.filters [name]')) {
                each[each.type === 'checkbox' ? 'checked' : 'value'] = '';
                each.dispatchEvent(new Event('change', {bubbles: true}));
            }
        }"""
    )


def test_it_leads_with_the_best_models_verdict(page):
    verdict = page.locator("h1 + .verdict").inner_text()
    assert verdict.startswith("model, asked to name") and verdict.endswith("ranks 1 of 2.")


@pytest.mark.parametrize(
    ("model", "true", "predicted", "wrong", "shown"),
    [
        ("", "CW", "", False, 4),
        ("", "", "LFM", False, 18),
        ("", "", "LFM", True, 14),
        ("", "", "gated", False, 10),
        ("", "cargo", "CW", False, 0),
        ("model", "", "", True, 0),
        (SCRIPT, "", "", True, 24),
    ],
)
def test_filtering(page, model, true, predicted, wrong, shown):
    for name, value in {"model": model, "true": true, "predicted": predicted}.items():
        page.select_option(f"select[name={name}]", value)
    page.set_checked("[name=wrong]", wrong)
    assert page.locator(".sample:visible").count() == shown
    assert page.locator("output").inner_text() == f"{shown} of 52 shown"
    assert page.locator(".count").inner_text().startswith(f"{shown} of 52 outcomes match")


def test_every_record_is_listed(page):
    page.click(".more")
    assert len(set(page.locator(".records tbody tr").all_inner_texts())) == 52


def test_a_confusion_cell_leads_to_a_mistake_and_its_own_clip_and_back(page, runs):
    page.select_option("select[name=true]", "cargo")
    page.locator(".confusion").first.locator("tr", has_text="HFM").locator("a").click()
    cells = [row.split("\t") for row in page.locator(".records tbody tr").all_inner_texts()]
    assert cells == [[f"HFM_0000_ch{at}", SCRIPT, "HFM", "LFM", "Turn 2 wrong"] for at in (0, 1)]

    page.get_by_role("link", name="HFM_0000_ch1").click()
    other, player = page.locator(".sample:visible audio").first, page.locator(":target audio")
    for each in (other, player):
        each.evaluate("audio => { audio.loop = true; return audio.play() }")
    page.wait_for_function("() => document.querySelector(':target audio').currentTime > 0")
    assert other.evaluate("audio => audio.paused")
    played = b64decode(player.evaluate("audio => audio.currentSrc").partition(",")[2])
    assert played == kept_clip(runs[0], "HFM_0000_ch1") != kept_clip(runs[0], "HFM_0000_ch0")

    page.go_back()
    page.go_back()
    assert page.input_value("select[name=true]") == "cargo"
    page.reload()
    assert page.input_value("select[name=true]") == "cargo"
    shown = page.eval_on_selector_all(".sample:visible", "all => all.map(s => s.dataset.true)")
    assert shown == ["cargo"] * 4


def test_every_picture_loads_and_every_sample_has_audio(page):
    assert page.locator("audio[src^='data:audio/flac']").count() == 52
    widths = page.eval_on_selector_all("img", "all => all.map(image => image.naturalWidth)")
    assert len(widths) == 52 + 3
    assert min(widths) > 100


def test_a_script_in_a_reply_or_name_stays_text(page):
    assert page.locator("dd").all_text_contents().count(SCRIPT) == 16
    assert SCRIPT in page.locator("td").all_text_contents()
    assert page.locator("script").count() == 1
    assert page.title() == "2 runs on made-eval"


def test_a_phone_in_the_dark(page):
    page.set_viewport_size(PHONE)
    page.emulate_media(color_scheme="dark")
    page.wait_for_selector("figure .wide")
    assert page.evaluate("document.documentElement.scrollWidth") <= PHONE["width"]
    assert page.locator("figure img").first.bounding_box()["width"] >= 9 * 80
    background = page.evaluate("getComputedStyle(document.body).backgroundColor")
    assert max(map(int, re.findall(r"\d+", background))) < 50


def test_row_labels_stay_in_view_on_a_phone_and_columns_keep_apart(page):
    page.set_viewport_size(PHONE)
    for name, labels in (("confusion-1", 1), ("families", 2)):
        box = page.locator(f".wide:has([data-name={name}])")
        box.evaluate("box => { box.scrollLeft = box.scrollWidth }")
        cells = [cell.bounding_box() for cell in box.locator("tbody tr").first.locator("td").all()]
        edges = [edge for cell in cells[:labels] for edge in (cell["x"], cell["x"] + cell["width"])]
        assert box.evaluate("box => box.scrollLeft") > 20
        assert min(np.diff([0, *edges, cells[-1]["x"]])) > -1
    padding = page.locator("td").first.evaluate("cell => getComputedStyle(cell).paddingLeft")
    assert 2 * float(padding.removesuffix("px")) > 12  # well over the width of a digit


def test_the_keyboard_goes_from_a_confusion_count_to_its_records(page):
    page.locator(".confusion").first.locator("tr", has_text="HFM").locator("a").focus()
    page.keyboard.press("Enter")
    for key, within in [("Tab", ".records"), ("Tab", ".records tbody"), ("Shift+Tab", ".records")]:
        page.keyboard.press(key)
        assert page.evaluate(
            """within => {
                const focused = document.activeElement, {x, y} = focused.getBoundingClientRect();
                const onTop = document.elementFromPoint(x + 2, y + 2);
                return Boolean(focused.closest(within)) && focused.contains(onTop);
            }""",
            within,
        )


def test_back_from_a_record_of_the_first_config_returns_to_its_list(page, runs, tmp_path):
    south = made_run(tmp_path / "run", made_rows({"original": 1}, 1), config="s", digest="e" * 64)
    with pytest.MonkeyPatch.context() as patch:  # drawing takes most of the time
        patch.setattr(html, "render_figure", lambda _: b"")
        (path,) = write_report([runs[1].path, south.path], out=tmp_path / "two.html")
    browser = page.context.browser.new_context(offline=True)
    other = browser.new_page()
    other.goto(path.as_uri())
    link = other.locator(".records a").nth(9)
    link.click()
    other.wait_for_selector(".sample:target")
    assert link.bounding_box()["y"] < 0
    other.go_back()
    other.wait_for_function(
        "link => link.getBoundingClientRect().y > 0", arg=link.element_handle(), timeout=10_000
    )
    browser.close()


def test_a_page_of_13_long_clips_stays_under_2_mb(tmp_path):
    run = made_run(tmp_path / "run", made_rows({"original": 0.5}, 1)[::2], clip_s=10)
    assert write_run_report(run).stat().st_size < 2_000_000


def assert_all_is_printed(page, path):
    """Find every word of every table cell on an A4 sheet, as often as the page has it."""
    if not shutil.which("pdftotext"):
        pytest.skip("pdftotext is not installed")
    cells = page.eval_on_selector_all(
        ".table:not(.records) .scroll :is(td, th)", "all => all.map(c => c.textContent)"
    )
    page.pdf(path=path, format="A4")
    text = subprocess.check_output(["pdftotext", "-raw", path, "-"], encoding="utf-8")
    wanted = Counter(word for cell in cells if cell != SCRIPT for word in cell.split())
    missing = wanted - Counter(text.split())
    assert wanted and not missing, missing
    return text


def test_paper_has_every_cell_and_a_few_samples(page, tmp_path):
    text = assert_all_is_printed(page, tmp_path / "report.pdf")
    assert text.count("Predicted:") == text.count("B. Passive") == 3


def test_a_table_that_is_wider_than_paper_is_printed_in_parts(page, tmp_path):
    rows = [
        [f"row{row}", *(f"{row}.{at} [{row}.{at}1, {row}.{at}2]" for at in range(40))]
        for row in range(3)
    ]
    table = Table("t", "c", ["Bin", *(f"model_{at}" for at in range(40))], rows, folded_under="f")
    other = page.context.new_page()
    other.set_content(render_html([Section("t", [], [table])]))
    assert_all_is_printed(other, tmp_path / "wide.pdf")
    other.close()


def test_the_longest_clips_and_replies_stay_under_15_mb(tmp_path):
    rows = made_rows({"original": 1}, 2, sampled=3)
    for row in rows:
        row["replies"][2] = "<" * 100_000
    path = write_run_report(made_run(tmp_path / "run", rows, clip_s=30))
    assert path.stat().st_size < 15_000_000
    assert path.read_text("utf-8").count("The player has") == 39


@pytest.mark.parametrize("onset_s", [0, 5.04, 9.5])
@pytest.mark.parametrize("noise", [0.001, 0.1])
def test_an_excerpt_holds_the_signal(onset_s, noise):
    audio = np.random.default_rng(0).normal(0, noise, 160_000)
    audio[round(onset_s * 16_000) :][:8_000] += 0.2 * np.sin(np.arange(8_000))
    flac = encode_flac(audio)
    [clip] = with_audio(silent_clips([Sample("t", "a", "b", [], flac)]), len(flac) // 4).values()
    start, played = round(clip.played_from_s * 16_000), decode(b64decode(clip.audio.split(",")[1]))
    assert (
        clip.played_from_s <= onset_s <= onset_s + 0.5 <= clip.played_from_s + clip.played_s + 1e-9
    )
    assert np.array_equal(played, decode(flac)[start : start + len(played)])
    assert len(played) < 48_000


def test_a_crowded_page_keeps_each_kind_of_mistake():
    answers = ["a"] * 20 + ["b"] * 9 + ["c", "d"]
    samples = [Sample("t", "a", each, [], None, model) for model in "xy" for each in answers]
    assert {each.predicted_class for each in thinned(samples, 3)} == {"b", "c", "d"}
    assert len({(each.model, each.predicted_class) for each in thinned(samples, 8)}) == 8


def test_a_list_that_does_not_fit_is_left_out_and_the_page_says_so(monkeypatch):
    monkeypatch.setattr(html, "MOST_LIST_BYTES", 10)
    outcomes = Outcomes(["a"], ["id7"], ["a"], {"model": [("a", "right")]})
    page = render_html([Section("t", [], [Samples([], outcomes)])])
    assert "too many records" in page and "id7" not in page


def test_a_run_without_clips_has_no_audio_and_a_damaged_clip_is_named():
    def page_with(flac):
        return render_html(
            [Section("t", [], [Samples([Sample("id7", "a", "b", [("c", "\ud800")], flac)])])]
        )

    assert b"<audio" not in page_with(None).encode()
    with pytest.raises(UABenchError, match="id7"):
        page_with(b"fLaC")
