"""Renewing a README.md card without losing what people have added to it.

Our text stands between two marks, and the second holds its hash. The text outside the marks and
the metadata are the user's, except for each config's list of files. The card itself carries the
evidence, so this works on the Hub as it does on disk.
"""

import hashlib
import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import yaml

from uabench_hf.store import upgrade
from uabench_hf.store.config_info import default_config

CARD_FILE = "README.md"
EARLIER_CARD_FILE = "README.earlier.md"

Metadata = dict[str, Any]

_FRONT_MATTER = re.compile(r"\A\s*---\n(.*?\n)??---[ \t]*(?:\n|\Z)", re.DOTALL)
_START = "<!-- uabench renews the {} card from here. Add your text above, or after its end. -->"
_SECTION = re.compile(
    r"^<!-- uabench renews the (?P<purpose>\w+) card from here[^\n]*-->\n(?P<text>.*?)"
    r"^<!-- uabench: end (?P<hash>\w+)(?P<files>(?: \S+=\w+)*) -->$\n?",
    re.DOTALL | re.MULTILINE,
)
_MARK = re.compile(r"^<!-- uabench(?: renews the|: end) [^\n]*-->$\n?", re.MULTILINE)
_HUBS_OWN_TEXT = re.compile(r"Check out the configuration reference at \S+")  # of a new Space


def short_hash(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]


def _text_hash(text: str) -> str:
    """Editors change line ends and trailing spaces, which is no edit."""
    return short_hash(" ".join(text.split()).encode(errors="replace"))


@dataclass(frozen=True)
class Card:
    """What uabench has to say in a README.md."""

    purpose: str
    """One word: dataset, leaderboard or metric."""
    metadata: Metadata
    text: str


@dataclass(frozen=True)
class ExistingCard:
    """A README.md as it was found. The default is no file at all."""

    front_matter: str = ""
    before: str = ""
    after: str = ""
    """The user's text on either side of ours."""
    purpose: str | None = None
    """None if uabench has never written here."""
    edited_text: str = ""
    """Our text, if the user has changed it. It is then theirs."""
    unverified_text: str = ""
    """Our text, if it has no hash to show whether it was edited."""
    file_hashes: Mapping[str, str] = field(default_factory=dict)
    """The `short_hash` of each file that was written with the card."""

    @classmethod
    def read(cls, path: Path) -> "ExistingCard":
        return cls.parse(path.read_bytes()) if path.is_file() else cls()

    @classmethod
    def parse(cls, content: bytes) -> "ExistingCard":
        text = content.decode("utf-8-sig", "surrogateescape").replace("\r\n", "\n")
        front_matter = ""
        if (found := _FRONT_MATTER.match(text)) and _metadata(found[1] or "") is not None:
            front_matter, text = found[1] or "", text[found.end() :]
        if section := _SECTION.search(text):
            hashes = dict(each.rsplit("=", 1) for each in section["files"].split())
            is_edited = _text_hash(section["text"]) != section["hash"]
            edited = _MARK.sub("", section["text"]).strip() if is_edited else ""
            before, after = text[: section.start()], text[section.end() :]
            return cls(front_matter, before, after, section["purpose"], edited, file_hashes=hashes)
        if earlier := upgrade.card_without_hash(text):
            return cls(front_matter, "", earlier.after, earlier.purpose, "", earlier.text)
        return cls(front_matter, "" if _HUBS_OWN_TEXT.fullmatch(text.strip()) else text)

    @property
    def has_users_text(self) -> bool:
        return bool((self.before + self.after).strip())

    def may_lose_edits(self, card: Card) -> bool:
        """Whether renewing it drops lines that may be the user's, so that a copy must be kept."""
        return not set(self.unverified_text.splitlines()) <= {"", *card.text.splitlines()}

    def renewed(self, card: Card, files: Mapping[str, bytes] = {}) -> bytes:
        """Return the file with our part up to date. `files` are those that go with it."""
        hashes = "".join(f" {name}={short_hash(content)}" for name, content in files.items())
        theirs = (self.before, self.edited_text)
        before = "".join(text.rstrip("\n") + "\n\n" for text in theirs if text.strip())
        text = (
            f"---\n{self._renewed_front_matter(card.metadata)}---\n{before}"
            f"{_START.format(card.purpose)}\n\n{card.text}\n"
            f"<!-- uabench: end {_text_hash(card.text)}{hashes} -->\n{self.after}"
        )
        return text.encode(errors="surrogateescape")

    def _renewed_front_matter(self, ours: Metadata) -> str:
        old = _metadata(self.front_matter) or {}
        # Keys such as `tags` are only proposed once. After that they are the user's to change.
        new = dict(old) if self.purpose and old else ours | old
        if "configs" in ours:
            new["configs"] = _renewed_configs(old.get("configs"), ours["configs"])
            if "configs" not in old and old.get("viewer") is False:
                del new["viewer"]  # it was off while there was nothing to view
        if new == old:
            return self.front_matter
        comments = [line + "\n" for line in self.front_matter.splitlines() if _is_comment(line)]
        return "".join(comments) + yaml.safe_dump(new, sort_keys=False, allow_unicode=True)


def _is_comment(line: str) -> bool:
    return line.lstrip().startswith("#")


def _metadata(front_matter: str) -> Metadata | None:
    try:
        metadata = yaml.safe_load(front_matter) or {}
    except yaml.YAMLError:
        return None
    return metadata if isinstance(metadata, dict) else None


def _renewed_configs(old: object, ours: list[Metadata]) -> list[Metadata]:
    """Point our configs at their files. The user's own configs, keys and default stay."""
    entries = [each for each in old if isinstance(each, dict)] if isinstance(old, list) else []
    by_name = {str(each.get("config_name")): each for each in entries}
    earlier = [name for name, each in by_name.items() if "sha256:" in str(each.get("description"))]
    default = next((name for name, each in by_name.items() if each.get("default")), None)
    renewed = {name: each for name, each in by_name.items() if name not in earlier}
    for entry in ours:
        name = entry["config_name"]
        renewed[name] = {k: v for k, v in by_name.get(name, {}).items() if k != "default"} | entry
    if default in renewed and default != (earlier and default_config(earlier)):
        for name, entry in renewed.items():
            entry.pop("default", None)
            entry.update({"default": True} if name == default else {})
    order = dict.fromkeys([*(entry["config_name"] for entry in ours), *renewed])
    return [renewed[name] for name in order]
