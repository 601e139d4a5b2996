import pytest

from tests.support.ship_trees import write_rows
from uabench_hf.dataset_scripts.ships import mappings
from uabench_hf.dataset_scripts.ships.label_sheets import read_label_sheet
from uabench_hf.dataset_scripts.ships.mappings import (
    NAMED_MAPPINGS,
    coverage_of,
    library_mapping,
    named_rows,
    own_mapping,
    propose_mapping,
    write_mapping,
)
from uabench_hf.dataset_scripts.ships.registry import LOADERS
from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import ConfigInfo


def info(library, classes=None, shared_labels=None):
    classes = classes or list(LOADERS[library].classes)
    test = LOADERS[library].paper_test_segments if library in LOADERS else {}
    return ConfigInfo.model_construct(
        name="renamed",
        origin="imported" if library in LOADERS else "user",
        classes=classes,
        settings={"library": library, "shared_labels": shared_labels or {}},
        statistics={"segments": {"test": test}},
    )


def mapping_of(info, *mapping):
    return mappings.mapping_of(mappings.ConfigLabels.of(info), *mapping)


def mapped(mapping):
    return {name: shared for name, shared in mapping.items() if shared}


@pytest.mark.parametrize("name", NAMED_MAPPINGS)
def test_every_class_has_a_row_and_a_reason(name):
    for library in LOADERS.values():
        assert list(library_mapping(library.name, name)) == list(library.classes)
    assert all(row.reason for row in named_rows(name))
    assert {row.shared_label for row in named_rows(name)} == {*NAMED_MAPPINGS[name], None}


def test_the_default_is_the_papers_mapping():
    ship, craft = "passenger_ship", "small_fast_craft"
    assert {name: mapped(mapping_of(info(name))) for name in LOADERS} == {
        "oceanship": {"Passenger": ship, "Pleasure Craft": craft},
        "qiandaoear22": {"kaiyuan_target": ship, "speedboat_target": craft},
        "vtuad": {"passengership": ship, "pleasurecraft": craft},
        "shipsear": {"passengers": ship, "ocean_liner": ship, "motorboat": craft},
        "deepship": {"Passengership": ship},
    }
    assert all(mapping_of(info("deepship"), "wide").values())


def test_coverage_on_the_papers_counts_is_the_papers():
    assert coverage_of(info("qiandaoear22")) == 802 / 4_324
    assert coverage_of(info("table", ["a"])) is None


def test_a_users_stored_mapping_serves_both_named_ones():
    own = info("table", ["ferry", "tow"], {"ferry": "passenger_ship", "tow": "tug"})
    assert mapping_of(own, "paper") == {"ferry": "passenger_ship", "tow": None}
    assert mapping_of(own, "wide") == {"ferry": "passenger", "tow": "tug"}


@pytest.mark.parametrize(
    "content",
    [
        "label,shared_label\nBåt,small_fast_craft\ntow,tug\nrain,\n".encode(),
        "Our mapping\r\n\r\nLABEL;Shared Label\r\n"
        "båt ;Small Fast Craft\r\n;\r\nTow;TUG\r\nRain;-\r\n".encode("cp1252"),
        "Maps to\tClass\nsmall-fast-craft\tBåt\ntug\ttow\nnone\train\n".encode("utf-16"),
    ],
)
def test_a_sheet_of_ones_own_labels_maps_the_libraries_too(tmp_path, content):
    path = tmp_path / "mapping.csv"
    path.write_bytes(content)
    own = mapping_of(info("table", ["Båt", "rain", "tow"]), path)
    assert own == {"Båt": "small_fast_craft", "rain": None, "tow": "tug"}
    assert mapped(mapping_of(info("shipsear"), str(path))) == {
        "motorboat": "small_fast_craft",
        "tugboat": "tug",
    }


def test_a_class_in_two_spellings_is_one_and_nan_is_none(tmp_path):
    classes = ["ship", "Ship.", "1", "1.0", "NaN", "<50 m", ">50 m"]
    path = write_rows(
        tmp_path / "classes.csv", [["label", "class"], *zip("abcdefg", classes, strict=True)]
    )
    read = [row.shared_label for row in read_label_sheet(path, "class")]
    assert read == ["ship", "ship", "1", "1", None, "<50 m", ">50 m"]


def test_a_library_column_overrides_one_library(tmp_path):
    rows = [["library", "label", "shared_label"], ["Oceanship", "towing", ""], ["", "tug", "tug"]]
    path = write_rows(tmp_path / "mapping.xlsx", rows)
    assert mapped(mapping_of(info("oceanship"), path)) == {"Tug": "tug"}


@pytest.mark.parametrize(
    ("rows", "complaint"),
    [
        ([["tow", "tug"], ["fery", "passenger"]], "'ferry'. Did you mean 'fery'"),
        ([["tow", "tug"]], "every label of renamed"),
        ([["tow", "tug"], ["Tow", "cargo"]], "row 3: row 2 gives 'Tow'"),
    ],
)
def test_slips_in_a_sheet_are_refused(tmp_path, rows, complaint):
    path = write_rows(tmp_path / "mapping.csv", [["label", "shared_label"], *rows])
    with pytest.raises(UABenchError, match=complaint):
        mapping_of(info("table", ["ferry", "tow"]), path)


def test_an_unknown_mapping_names_the_known_ones():
    with pytest.raises(UABenchError, match="Did you mean 'wide'"):
        mapping_of(info("deepship"), "wider")


def test_the_proposal_matches_names_only_and_reads_back(tmp_path):
    classes = ["=cmd()", "Passenger", "TUG boat", "seal"]
    proposal = propose_mapping(classes)
    assert mapped(proposal) == {"Passenger": "passenger_ship", "TUG boat": "tug"}
    write_mapping(tmp_path / "mapping.csv", proposal)
    assert mapping_of(info("table", classes), tmp_path / "mapping.csv") == proposal


def test_a_class_that_joins_two_libraries_is_not_taken_for_a_slip(tmp_path, capsys):
    (sheet := tmp_path / "size.csv").write_text("library,label,class\na,roro,large\nb,tanker,large")
    assert own_mapping(sheet, "a", ["roro"]) == {"roro": "large"}
    assert not capsys.readouterr().err
