"""Pushing a card, and the files that go with it, without losing a person's own work."""

from collections.abc import Mapping
from dataclasses import replace

from uabench_hf.errors import UABenchError
from uabench_hf.hub.repository import Change, Outcome, Publisher, Repository, Snapshot
from uabench_hf.store.card_edits import (
    CARD_FILE,
    EARLIER_CARD_FILE,
    Card,
    ExistingCard,
    short_hash,
)

_HUBS_OWN_PAGE = b"Welcome to your static Space!"


def _users_work(
    snapshot: Snapshot, existing: ExistingCard, purpose: str, files: Mapping[str, bytes]
) -> str | None:
    """Say what of a person's the push would replace, if anything."""
    if existing.purpose != purpose and (existing.purpose or existing.has_users_text):
        return f"a {CARD_FILE} that is not a uabench {purpose} card"
    if existing.edited_text:
        return f"edits between uabench's marks in {CARD_FILE} (text outside the marks is kept)"
    for path in files:
        if path not in snapshot.files or snapshot.holds(path, files[path]):
            continue
        content = snapshot.fetch(path).read_bytes()
        is_ours = existing.unverified_text or short_hash(content) == existing.file_hashes.get(path)
        if not is_ours and _HUBS_OWN_PAGE not in content:
            return f"a {path} that uabench did not write, or that has been edited"
    return None


def card_files(
    snapshot: Snapshot, card: Card, overwrite: bool, files: Mapping[str, bytes] = {}
) -> dict[str, bytes]:
    """Return the renewed card and the `files` that go with it, or refuse to replace a person's."""
    content = snapshot.fetch(CARD_FILE).read_bytes() if CARD_FILE in snapshot.files else b""
    existing = ExistingCard.parse(content)
    if (work := _users_work(snapshot, existing, card.purpose, files)) and not overwrite:
        raise UABenchError(
            f"{snapshot.repository} has {work}. Choose another place, or replace that with "
            "--overwrite."
        )
    if existing.purpose != card.purpose:
        # A dataset's metadata, such as its licence, stays. A Space's must be that of our page.
        is_kept = existing.purpose is None and snapshot.repository.kind != "space"
        existing = ExistingCard(existing.front_matter if is_kept else "")
    renewed = {**files, CARD_FILE: replace(existing, edited_text="").renewed(card, files)}
    if existing.may_lose_edits(card) and EARLIER_CARD_FILE not in snapshot.files:
        renewed[EARLIER_CARD_FILE] = content
    return renewed


def push_with_card(
    publisher: Publisher,
    repository: Repository,
    card: Card,
    files: Mapping[str, bytes],
    overwrite: bool,
) -> Outcome:
    def change(snapshot: Snapshot) -> Change:
        return Change(f"Publish the {card.purpose}", card_files(snapshot, card, overwrite, files))

    return publisher.publish(publisher.look(repository, may_create=True), change)
