"""Names and replies stay text in every format, and what is written can be read by real tools."""

import csv
import json
import re
from html import unescape

import pytest
from hypothesis import example, given
from hypothesis import strategies as st
from markdown_it import MarkdownIt

from tests.support.latex import compiled_text
from tests.support.made_runs import made_rows, made_run
from uabench_hf.cli import main
from uabench_hf.report.formats.latex import latex_body, latex_file
from uabench_hf.report.formats.markdown import render_markdown
from uabench_hf.report.section import Section, Table

NAME = r"=1+1 | <b>$x^$ \input{none} 50% a_b & [1, 2](c) #~--"


@example("# a")
@example("1. a")
@example("[1, 2](a)")
@example("[1]: a")
@example("--- `a` ![b](c) &lt; a\\|b")
@given(st.text("a1 \n#>-+=*_`~[]()<>!&|\\.:$", min_size=1).filter(str.strip))
def test_markdown_shows_text_as_it_is(text):
    document = Section("t", [text], [Table("t", "c", ["h"], [[text]])])
    html = MarkdownIt().enable(["table", "strikethrough"]).render(render_markdown(document))
    shown = [re.search(f"<{tag}>(.*)</{tag}>", html)[1] for tag in ("p", "td")]
    assert "<" not in "".join(shown)
    assert list(map(unescape, shown)) == [" ".join(text.split())] * 2


def test_latex_takes_any_text_and_loses_no_row(tmp_path):
    every_character = "".join(map(chr, [*range(0x180), 0x4E2D, 0x1F6A2, 0xD800]))
    rows = [["[a]", "中"], ["*b", NAME], *([f"row{at}", "-1.5"] for at in range(120))]
    document = Section("t", [every_character], [Table("t", NAME, ["h", "i"], rows)])
    (tmp_path / "t.tex").write_text(latex_file([latex_body(document)]), "utf-8")
    text = compiled_text(tmp_path / "t.tex")
    assert NAME.replace(" ", "") in text.replace(" ", "")
    assert all(part in text for part in ("[a]", "*b", "<U+4E2D>", "row0", "row119"))


@pytest.fixture(scope="module")
def runs(tmp_path_factory):
    root = tmp_path_factory.mktemp("runs")
    rows = made_rows({"original": 0.6, "silence": 0}, 4, snr=True)
    return made_run(root / "a", rows, NAME).path, made_run(
        root / "b", made_rows({"original": 0}, 4, snr=True)
    ).path


@pytest.fixture(scope="module")
def paper(runs, tmp_path_factory):
    out = tmp_path_factory.mktemp("paper")
    with pytest.raises(SystemExit, match=r"^0$"):
        main(["report", str(runs[0]), "--out", str(out)])
    return out


def test_the_whole_report_compiles_with_its_figures(paper):
    text = compiled_text(paper / "report.tex")
    for part in ("Figure 5", "The silence control", "Against SNR", "Quoted from", "Term stacking"):
        assert part in text


def test_markdown_links_to_figures_that_exist(paper):
    links = re.findall(r"^!\[.*\]\((.*)\)$", (paper / "report.md").read_text("utf-8"), re.MULTILINE)
    assert len(links) == 5
    assert all((paper / link).read_bytes().startswith(b"\x89PNG") for link in links)


def test_csv_holds_no_formula_and_agrees_with_json(paper):
    tables = {
        path.stem: list(csv.reader(path.read_text("utf-8").splitlines()))
        for path in paper.glob("tables/*.csv")
    }
    assert not any(
        cell.startswith(("=", "+", "-")) for rows in tables.values() for row in rows for cell in row
    )
    tables = {re.sub("^made-eval-|--.*", "", name): rows for name, rows in tables.items()}
    (result,) = json.loads((paper / "report.json").read_bytes())
    value, low, high = (100 * x for x in result["intervals"]["original"]["l3_accuracy"].values())
    assert tables["accuracy"][1][::4] == [f"'{NAME}", f"{value:.1f} [{low:.1f}, {high:.1f}]"]
    for name in ("accuracy", "families", "outcomes", "terciles", "snr", "control-silence"):
        cells = {cell for row in tables[name] for cell in row}
        assert {"Random choice", "Best constant"} <= cells


def test_what_is_printed(cli, runs):
    assert cli("report", *runs).out.startswith("# 2 runs on made-eval")
    assert cli("report", runs[1], "--format", "LaTeX").out.endswith("\\end{document}\n")
    assert len(json.loads(cli("report", *runs, runs[0], "--json").out)) == 2
    assert "better than model? Yes" in cli("compare", *runs).out
    assert json.loads(cli("compare", runs[1], runs[1], "--json").out)["only_first"] == 0


def test_what_is_missing_is_never_a_zero(cli, tmp_path):
    rows = [row | {"replies": ["?"]} for row in made_rows({"original": 1}, 1, leaves=["CW"])]
    run = made_run(tmp_path / "run", rows)
    lines = cli("report", run.path).out.splitlines()

    def cells(start):
        line = next(line for line in lines if line.startswith(f"| {start}"))
        return [cell.strip() for cell in line.split("|")[2:-1]]

    assert cells("cargo") == ["0", *["not estimable"] * 5]
    assert cells("Ship-radiated") == ["model", "0", *["not estimable"] * 3]
    assert cells("Ships, by tonal")[2:] == ["not estimable"] * 4
    assert cells("CW")[1:3] == ["not estimable", "0.0"]
    assert "Where a score has no interval, it needs two groups." in "".join(lines)
    assert "Against SNR" not in "".join(lines)
    cli("report", run.path, "--format", "html")
    assert (run.path / "report.html").exists()


def test_mistakes(cli, runs, tmp_path):
    def error(*arguments):
        return cli("report", *arguments, status=1).err

    cut = made_run(tmp_path / "cut", made_rows({"original": 1}, 1), expected_rows=27)
    assert "incomplete" in error(runs[0], cut.path, "--out", tmp_path / "out")
    assert not (tmp_path / "out").exists()
    assert "not a run folder" in error(tmp_path / "cut" / "predictions")
    assert "at least one run" in error()
    assert "'markdown'" in error(runs[0], "--format", "markdwn")
    assert "named as html" in error(runs[0], "--format", "latex", "--out", tmp_path / "a.html")
    assert "its own data" in error(runs[0], "--out", runs[0] / "run.json")
