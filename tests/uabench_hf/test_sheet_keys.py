"""Cells that mean one thing in several spellings, and cells that mean nothing."""

import pytest

from tests.support.labels import listed, write_files, write_folder
from tests.support.ship_trees import write_rows
from uabench_hf.errors import UABenchError
from uabench_hf.sheets import Column, read_sheet
from uabench_hf.sheets.keys import day_keys, site_key, vessel_key

WIDE_TWO = "\N{FULLWIDTH DIGIT TWO}"


def day_key(text):
    return day_keys([text or ""])[text or ""]


@pytest.mark.parametrize(
    ("key_of", "same", "other"),
    [
        (vessel_key, ["224123400", "224123400.0", "224123400,0", "2.241234E+08"], "22412340"),
        (vessel_key, ["224123400", "MMSI 224123400", "224,123,400", f"{WIDE_TWO}24123400"], "224"),
        (vessel_key, ["Mar de Cíes", "MAR DE CIES", "M/V Mar-de-Cies"], "Mar de Cíes 2"),
        (site_key, ["CI01", "ci 1", "CI-01"], "CI10"),
        (site_key, ["1-12", "01/12"], "11-2"),
        (day_key, ["1/4/2024", "01/04/2024", "1-4-2024", "1/4/24 08:00"], "4/1/2024"),
        (day_key, ["2024-04-01", "20240401.0", "45383", "1st April 2024", "1.4.24"], "2024-01-04"),
        (day_key, ["3", "3.0", "03"], "30"),
    ],
)
def test_spellings_of_one_thing_have_one_key(key_of, same, other):
    [key] = set(map(key_of, same))
    assert key not in (None, key_of(other))


@pytest.mark.parametrize("text", [None, "", "-", "?", "NaN", "N/A", "unknown"])
def test_what_is_unknown_has_no_key(text):
    assert (vessel_key(text), day_key(text), site_key(text), vessel_key("0.0")) == (None,) * 4


def test_a_day_in_doubt_joins_the_day_that_it_may_be():
    assert day_keys(["1/4/2024", "2024-04-01"])["1/4/2024"] == "2024-04-01"
    assert day_keys(["1/4/2024", "2024-04-01", "2024-01-04"])["1/4/2024"] is None


def test_an_import_stores_one_spelling_of_each(tmp_path):
    root = write_folder(tmp_path / "audio", dict.fromkeys(["a.wav", "b.wav", "c.wav"], 1))
    sheet = (
        "file,label,mmsi,date,site,recording\n"
        "a,tug,224123400,1/4/2024,CI1,7\nb,tug,224123400.0,01/04/2024,ci-01,7.0\n"
        "c,tug,NaN,NaN,NaN,NaN\n"
    )
    listing = listed(root, *write_files(tmp_path, {"labels.csv": sheet}))
    assert [(r.vessel_id, r.day, r.site, r.recording_id) for r in listing.recordings] == [
        *[("224123400", "1/4/2024", "CI1", "7")] * 2,
        (None, None, None, "c.wav"),
    ]


@pytest.mark.parametrize("suffix", ["csv", "xlsx"])
@pytest.mark.parametrize("error", ["#REF!", "#N/A", "#DIV/0!", "#NAME?", "#NV", "#¡VALOR!"])
def test_a_failed_formula_is_refused_by_name(tmp_path, suffix, error):
    path = write_rows(tmp_path / f"s.{suffix}", [["label", "class"], ["tug", error], [error]])
    rows = read_sheet(path, {name: Column(name) for name in ("label", "class")}).rows
    for row, column in zip(rows, ("class", "label"), strict=True):
        with pytest.raises(UABenchError) as refusal:
            row.text(column)
        assert f"row {row.line}: {column} is {error}," in str(refusal.value)


def test_an_identifier_is_read_as_it_was_meant(tmp_path):
    meant = {"2": "2", "2.0": "2", "02": "2", WIDE_TWO: "2", "NaN": "", "2.5": "2.5", "b": "b"}
    path = write_rows(tmp_path / "s.csv", [["fold"], *([text] for text in meant)])
    rows = read_sheet(path, {"fold": Column("fold")}).rows
    assert [row.identifier("fold") for row in rows] == list(meant.values())
