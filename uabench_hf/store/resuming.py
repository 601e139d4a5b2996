"""Taking a folder for one piece of work, which a later command may only go on with."""

import json
from collections.abc import Callable, Iterator, Set
from contextlib import contextmanager
from pathlib import Path
from typing import TypeVar

from pydantic import BaseModel

from uabench_hf.errors import UABenchError, problem_list
from uabench_hf.files import differences, exclusive, remove_temporaries, write_json

Record = TypeVar("Record", bound=BaseModel)


def write_record(path: Path, record: BaseModel) -> None:
    """Write a record as JSON, keeping any keys that the user has added to the file."""
    before = json.loads(path.read_bytes()) if path.exists() else {}
    added = {key: value for key, value in before.items() if key not in type(record).model_fields}
    write_json(path, record.model_dump(mode="json") | added)


@contextmanager
def start_or_resume(
    record_path: Path,
    wanted: Record,
    *,
    what: str,
    read: Callable[[], Record],
    may_differ: Set[str],
    may_replace: Callable[[Record], bool],
) -> Iterator[Record | None]:
    """Lock the record's folder. Yield the stored record, or None once `wanted` is written.

    A stored record that differs, in other fields than `may_differ`, is refused unless
    `may_replace` says that nothing would be lost.
    """
    folder = record_path.parent
    if folder.is_file() or (not record_path.exists() and any(folder.glob("[!.]*"))):
        raise UABenchError(f"{folder} holds other things than a {what}. Choose another --out.")
    with exclusive(folder / ".lock", f"the {what} {folder}"):
        stored = read() if record_path.exists() else None
        if stored is not None:
            before, now = (
                record.model_dump(mode="json", exclude=set(may_differ))
                for record in (stored, wanted)
            )
            if changes := list(differences(before, now)):
                if not may_replace(stored):
                    headline = f"{folder} holds another {what}. Choose another --out."
                    raise problem_list(headline, changes)
                stored = None
        if stored is None:
            write_record(record_path, wanted)
        for inner in folder.glob("**/"):
            remove_temporaries(inner)
        yield stored
