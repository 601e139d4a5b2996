"""A dataset folder's card is renewed, and what the user wrote in it stays."""

import shutil
from pathlib import Path

import pytest
import yaml
from datasets import load_dataset

from tests.support.small_ships import write_recordings

RELEASED = Path(__file__).parents[1] / "data/release-0.2/dataset"


@pytest.fixture
def add(cli, tmp_path):
    write_recordings(tmp_path / "audio", per_class=3, seconds=3)
    return lambda name, *flags: cli(
        "import", "table", tmp_path / "audio", "--name", name, "--data", tmp_path / "data", *flags
    )


def metadata_of(card):
    return yaml.safe_load(card.read_text("utf-8-sig").split("---\n")[1])


@pytest.mark.parametrize("as_windows_saves_it", [False, True])
def test_notes_metadata_and_ignore_rules_stay(add, tmp_path, as_windows_saves_it):
    add("a")
    card, ignored = tmp_path / "data/README.md", tmp_path / "data/.gitignore"
    text = card.read_text().replace("tags:\n", "# Ask Ann\nlicense: mit\ntags:\n- sonar\n")
    text = text.replace("configs:\n", "configs:\n- {config_name: own, data_files: own.csv}\n")
    text = text.replace("---\n<!--", "---\nAbove, in Göteborg.\n<!--") + "Below.\n"
    if as_windows_saves_it:
        text = "\ufeff" + text.replace("\n", "\r\n")
    card.write_bytes(text.encode())
    ignored.write_text(ignored.read_text() + "!/README.md\n")
    assert "Warning" not in "".join(line for line in add("b").err.split("\n") if "README" in line)
    add("c")

    text, metadata = card.read_text("utf-8"), metadata_of(card)
    assert [text.count(each) for each in ("Göteborg", "Below.", "Ask Ann", "## a\n")] == [1] * 4
    assert (metadata["license"], metadata["tags"][0]) == ("mit", "sonar")
    assert [each["config_name"] for each in metadata["configs"]] == ["a", "b", "c", "own"]
    rules = ignored.read_text().split()
    assert "/c" in rules and rules[-1] == "!/README.md"


def test_an_edit_inside_our_text_and_a_chosen_default_stay(add, tmp_path):
    add("a"), add("b")
    card = tmp_path / "data/README.md"
    text = card.read_text().replace("Licence: Not stated", "Licence: CC0", 1)
    text = text.replace("  default: true\n", "").replace("name: b\n", "name: b\n  default: true\n")
    card.write_text(text)
    assert "The text that you edited" in add("c").err
    add("d")
    assert card.read_text().count("Licence: CC0") == 1 and "## d\n" in card.read_text()
    defaults = [each.get("default") for each in metadata_of(card)["configs"]]
    assert defaults == [None, True, None, None]
    assert len(load_dataset(str(tmp_path / "data"), "d", split="train")) > 0


def test_a_card_of_release_0_2_is_renewed_with_nothing_lost(add, tmp_path):
    card = shutil.copytree(RELEASED, tmp_path / "data") / "README.md"
    text = card.read_text().replace("\n## ", "\nA note inside.\n\n## ", 1) + "A note below.\n"
    card.write_text(text)
    add("a"), add("b")
    assert card.read_text().endswith("A note below.\n") and "are lost" not in card.read_text()
    assert [path.read_text() for path in card.parent.glob("README.earlier*")] == [text]


def test_the_card_names_gain_whichever_config_is_the_default(add, tiny_data, tmp_path):
    shutil.copytree(tiny_data, tmp_path / "data")
    add("a")
    assert "divide the samples by the row's `gain`" in (tmp_path / "data/README.md").read_text()


def test_an_edited_mapping_sheet_and_a_file_among_the_shards_outlast_a_new_import(add, tmp_path):
    add("a")
    (shards,) = (tmp_path / "data/a").iterdir()
    for path in (tmp_path / "data/a-mapping.csv", shards / "notes.txt"):
        path.write_text("mine")
    add("a", "--overwrite", "--segment-seconds", 1)
    assert (tmp_path / "data/a-mapping.csv").read_text() == "mine"
    assert [path.name for path in shards.iterdir()] == ["notes.txt"]
