"""A report on a folder of runs, and the files that go from it into a paper."""

import csv
import json
import re

import pytest
from matplotlib.figure import Figure as Canvas

from tests.support.latex import compiled_text
from tests.support.made_runs import made_rows, made_run
from uabench_hf.report.dialogue.figures import short_labels
from uabench_hf.report.formats.export import export, render
from uabench_hf.report.section import Figure, Report, Section, Table
from uabench_hf.run_kinds import report_of
from uabench_hf.store.run_folder import RunFolder
from uabench_hf.store.run_search import runs_in

WEAK, STRONG = (f"laboratory/sonar-language-{size}-instruct_ð<&>-step-000100" for size in "37")


@pytest.fixture(scope="module")
def report(tmp_path_factory):
    """WEAK and STRONG on north. On south, WEAK beats nothing but a run by another protocol."""
    root = tmp_path_factory.mktemp("sweep")
    for config, model, skill, decoder in [
        ("north", WEAK, 0.2, "strict"),
        ("north", STRONG, 0.9, "strict"),
        ("south", WEAK, 0.3, "strict"),
        ("south", "lax", 0.9, "lenient"),
    ]:
        rows = made_rows({"original": skill, "silence": 0}, 1, snr=True)
        info = {"config": config, "digest": config * 12, "settings": {"decoder": decoder}}
        made_run(root / config / str(skill), rows, model, **info)
    return report_of([RunFolder(path) for path in runs_in(root)])


@pytest.fixture(scope="module")
def paper(report, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    with pytest.MonkeyPatch.context() as patch:  # drawing takes most of the time
        patch.setattr("uabench_hf.report.pictures.render_figure", lambda *_, **__: b"")
        patch.setattr("uabench_hf.report.formats.html.render_figure", lambda *_: b"")
        export(report, out, None)
    return out


def test_it_opens_with_models_by_configs_and_links_to_each(report, paper):
    table = report.sections[0].blocks[0]
    assert table.columns == ["Model", "north", "south"]
    rows = {row[0]: row[1:] for row in table.rows}
    assert rows[STRONG][1] == rows["lax (non-standard)"][0] == "not run"
    south = report.results[2]["conditions"]["original"]["l3_accuracy"]
    assert rows[WEAK][1].startswith(f"{100 * south:.1f} [")
    assert [(table.rows[row][0], column) for row, column in table.best] == [(STRONG, 1)]
    page = (paper / "report.html").read_text("utf-8")
    for config in ("north", "south"):
        anchor = re.search(f'<a href="#([^"]+)">{config}</a>', page)[1]
        assert f'id="{anchor}">\n<h1>2 runs on {config}</h1>' in page


def test_verdicts_are_ranked_within_a_protocol(report):
    north, south = (list(map(str, section.verdicts)) for section in report.sections[1:])
    assert north[0].startswith(STRONG) and north[1].endswith("it ranks 2 of 2.")
    assert south[0].startswith(WEAK) and "rank" not in "".join(south)
    assert "A leaf is" in render(report, "markdown")


def test_each_file_says_whose_it_is_and_its_counterpart_in_the_paper(paper):
    stems = [{path.stem for path in paper.glob(f"{folder}/*")} for folder in ("tex", "tables")]
    assert stems[0] == stems[1] and "south-confusion-lax-non-standard" in stems[0]
    assert (paper / "figures/south-confusion-matrix-lax-non-standard.pdf").exists()
    table = (paper / "tex/south-confusion-lax-non-standard.tex").read_text("utf-8")
    assert r"\caption{lax (non-standard) on south." in table
    contents = (paper / "contents.md").read_text("utf-8")
    assert re.search(r"north-families +\| Table +\| Table 5 of the UA-Bench paper", contents)
    assert all(path.stem in contents for path in paper.glob("*/*"))


def test_each_tex_table_needs_nothing_but_its_two_packages(paper):
    tables = sorted(paper.glob("tex/*.tex"))
    assert len(tables) == len(list(paper.glob("tables/*.csv")))
    # A group forgets what a file defines, so none can lean on another.
    body = "".join(rf"{{\input{{tex/{path.stem}}}}}\clearpage" for path in tables)
    start = r"\documentclass{article}\usepackage{booktabs,graphicx}\begin{document}"
    (paper / "mine.tex").write_text(rf"{start}{body}\end{{document}}")
    assert compiled_text(paper / "mine.tex").count("Table ") >= len(tables)
    labels = re.findall(r"newlabel\{(.*?)\}", (paper / "mine.aux").read_text("utf-8"))
    assert labels == [f"tab:{path.stem}" for path in tables]
    lines = (paper / "tex/north-accuracy.tex").read_text("utf-8").splitlines()
    assert [line.count("textbf") for line in lines if "laboratory" in line] == [0, 3]


def test_numbers_are_numbers(paper):
    def rows(pattern):
        (path,) = paper.glob(f"numbers/{pattern}.csv")
        return list(csv.DictReader(path.read_text("utf-8").splitlines()))

    results = json.loads((paper / "report.json").read_bytes())
    gain = next(
        row
        for row in rows("north-control-silence")
        if (row["Model"], row["Audio"], row["column"]) == (STRONG, "gain", "L3 (leaf)")
    )
    expected = results[1]["differences"]["silence"]["l3_accuracy"]
    assert {end: float(gain[end]) for end in ("value", "low", "high")}.items() <= expected.items()
    assert sum(int(row["value"]) for row in rows("north-confusion-*-7-instruct*")) == 26


def test_figures_never_merge_models(report):
    figure = next(b for b in report.sections[1].blocks if getattr(b, "name", "") == "snr-accuracy")
    figure.draw(canvas := Canvas())
    legend = [text.get_text() for text in canvas.legends[0].get_texts()]
    assert len(legend) == 4 and "-3-" in legend[0] and "-7-" in legend[1]
    hard = ["a b", "a  b", *(f"{'x' * 30}{a}{'y' * 60}{b}{'z' * 30}" for a in "12" for b in "12")]
    assert len(set(short_labels(hard))) == len(hard)


def small_report(*names):
    tables = [Table(name, "c", ["a", "b"], [["x", "1"]]) for name in names]
    figure = Figure(names[0], "c", lambda canvas: None, (1, 1))
    return Report([Section("t", [], [*tables, figure])], [])


def test_an_export_goes_beside_the_users_files_in_a_folder_and_refuses_a_named_one(tmp_path):
    (tmp_path / "report.tex").write_text("my paper")
    export(small_report("table"), tmp_path, "latex")
    (tmp_path / "tex/table.tex").write_text("my table")
    written = export(small_report("table"), tmp_path, "latex")
    assert {tmp_path / "report.new.tex", tmp_path / "tex/table.new.tex"} <= set(written)
    with pytest.raises(ValueError, match=r"report\.tex was not written by uabench"):
        export(small_report("table"), tmp_path / "report.tex", None)
    kept = [(tmp_path / name).read_text() for name in ("report.tex", "tex/table.tex")]
    assert kept == ["my paper", "my table"]


def test_exporting_again_removes_only_its_own_stale_files(tmp_path):
    def files():
        return {path for path in tmp_path.rglob("[!.]*") if path.is_file()}

    export(small_report("old", "edited", "kept"), tmp_path, None)
    mine = {tmp_path / name for name in ("tex/mine.tex", "tex/edited.tex", "figures/sea.png")}
    for path in mine:
        path.write_text("mine")
    assert set(export(small_report("kept"), tmp_path, None)) | mine == files()

    before = files()
    export(small_report("old"), tmp_path / "one.md", None)
    assert set(export(small_report("new"), tmp_path / "one.md", None)) | before == files()
