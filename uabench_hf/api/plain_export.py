"""Making `to_parquet` and `push_to_hub` write files that plain `datasets` can read.

`datasets` gives a column type no say in what these methods write, and `select` or `map` would
drop a subclass of `Dataset`. So the methods are wrapped. Datasets from elsewhere pass untouched.
"""

import inspect
import math
import re
from collections.abc import Callable, Collection, Iterator, Mapping
from functools import wraps
from pathlib import Path
from typing import Any, Protocol, TypeAlias, runtime_checkable

import pyarrow as pa
from datasets import Dataset, DatasetDict, Features, IterableDataset, IterableDatasetDict
from huggingface_hub import HfApi
from huggingface_hub.errors import RepositoryNotFoundError

from uabench_hf.console import note
from uabench_hf.errors import UABenchError
from uabench_hf.files import cache_folder, scratch_folder
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.hub_errors import hub_errors

Rows: TypeAlias = Dataset | IterableDataset

_ROWS_PER_BATCH = 64
_RESTRICTED = "This is your own or restricted audio, loaded by uabench-hf."
_FROM_HUB = "uabench-hf loaded this from the Hub dataset "


@runtime_checkable
class LazyColumn(Protocol):
    """A column type whose cells only uabench-hf can decode."""

    def plain_feature(self) -> Any: ...

    def plain_cell(self, cell: dict[str, Any]) -> Any: ...


def origin_note(info: ConfigInfo) -> str:
    """Return a description for the rows of a config. It outlasts `map` and concatenation."""
    if info.origin == "user" or not info.redistributable:
        return _RESTRICTED
    return f"{_FROM_HUB}{info.hub_dataset}" if info.hub_dataset else ""


def _is_stored_gain(value: object) -> bool:
    return isinstance(value, float) and math.frexp(value)[0] == 0.5


def _lazy_columns(rows: Rows) -> dict[str, LazyColumn]:
    features = rows.features or {}
    return {name: each for name, each in features.items() if isinstance(each, LazyColumn)}


def _batches(rows: Rows, lazy: Collection[str]) -> Iterator[dict[str, Any]]:
    """Yield columns: the lazy ones as lists of cells, and the others as Arrow stores them."""
    if isinstance(rows, Dataset):
        for table in rows.with_format("arrow").iter(_ROWS_PER_BATCH):
            columns = dict(zip(table.column_names, table.columns, strict=True))
            yield columns | {name: columns[name].to_pylist() for name in lazy}
        return
    # As Arrow, a stream guesses each row's types, and fails where only some rows have a value.
    others = Features({name: each for name, each in rows.features.items() if name not in lazy})
    for batch in rows.with_format(None).iter(_ROWS_PER_BATCH):
        yield batch | others.encode_batch({name: batch[name] for name in others})


def _plain_rows(rows: Rows, path: Path) -> Dataset:
    """Return the rows with real audio in them, from a file that this writes a batch at a time."""
    lazy = _lazy_columns(rows)
    plain = {name: each.plain_feature() for name, each in lazy.items()}
    schema = Features({**rows.features, **plain}).arrow_schema
    with pa.ipc.new_stream(str(path), schema) as writer:
        for batch in _batches(rows, lazy):
            for name, column in lazy.items():
                batch[name] = [None if x is None else column.plain_cell(x) for x in batch[name]]
            if "audio" in lazy and "gain" in batch and "l3" not in batch:
                # The audio is now at its recorded level, which dividing by gain must not change.
                gains = pa.array(batch["gain"]).to_pylist()
                batch["gain"] = [1.0 if _is_stored_gain(gain) else gain for gain in gains]
            writer.write_table(pa.table(batch, schema=schema))
    return Dataset.from_file(str(path), split=rows.split)


def _is_private(repository: str, token: str | None) -> bool | None:
    """Return None if the Hub shows no such dataset."""
    with hub_errors(repository):
        try:
            return bool(HfApi(token=token).dataset_info(repository).private)
        except RepositoryNotFoundError:
            return None


def _keep_private(rows: Rows | Mapping[str, Rows], arguments: dict[str, Any]) -> None:
    """Give a push of private rows `private=True`, unless the caller has said `private=False`."""
    splits = rows.values() if isinstance(rows, Mapping) else [rows]
    described = "\n".join(each.info.description or "" for each in splits)
    sources = set(re.findall(rf"{_FROM_HUB}(\S+)", described))
    if _RESTRICTED not in described and not sources:
        return
    target, token = arguments["repo_id"], arguments.get("token")
    is_private_content = _RESTRICTED in described or any(
        _is_private(source, token) is not False for source in sources
    )
    if not is_private_content or arguments.get("private") is False:
        return
    arguments["private"] = True
    if not target.startswith("buckets/") and _is_private(target, token) is False:
        raise UABenchError(
            f"{target} is public, and these rows are your own, restricted or from a private "
            "dataset. Choose a private or new repository, or pass private=False to publish them."
        )
    note(f"Who can see {target}: only its owner. private=False would publish a new repository.")


def _wrapped(method: Callable[..., Any]) -> Callable[..., Any]:
    signature = inspect.signature(method)

    @wraps(method)
    def writing_plain_rows(rows: Any, *arguments: Any, **options: Any) -> Any:
        call = signature.bind(rows, *arguments, **options)
        if "repo_id" in call.arguments:
            _keep_private(rows, call.arguments)
        splits = rows if isinstance(rows, Mapping) else {"": rows}
        if not any(map(_lazy_columns, splits.values())):
            return method(*call.args, **call.kwargs)
        with scratch_folder("rows-", cache_folder("exports")) as scratch:
            plain = {
                split: _plain_rows(each, scratch / f"{at}.arrow")
                for at, (split, each) in enumerate(splits.items())
            }
            whole = DatasetDict(plain) if isinstance(rows, Mapping) else plain[""]
            return getattr(whole, method.__name__)(*call.args[1:], **call.kwargs)

    return writing_plain_rows


def wrap_exports() -> None:
    for owner in (Dataset, IterableDataset, DatasetDict, IterableDatasetDict):
        for name in ("to_parquet", "push_to_hub"):
            if hasattr(owner, name):
                setattr(owner, name, _wrapped(getattr(owner, name)))
