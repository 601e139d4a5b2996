"""The splits that papers use, in place of a config's frozen one."""

from collections.abc import Sequence
from functools import cache
from pathlib import Path, PurePosixPath

import yaml
from pydantic import BaseModel

from uabench_hf.errors import UABenchError
from uabench_hf.store.config_info import ConfigInfo


class PublishedSplit(BaseModel):
    """It has no validation set."""

    library: str
    layout: str | None = None
    classes: str | None = None
    """The classes that its papers use."""
    source: str
    test: dict[str, set[str]]

    def is_test(self, recording_id: str) -> bool:
        folder, _, rest = recording_id.rpartition("/")
        if not folder:
            return rest in self.test.get("", ())
        path = PurePosixPath(folder)
        return path.name in self.test.get(path.parent.name, ())


@cache
def published_splits() -> dict[str, PublishedSplit]:
    content = yaml.safe_load(Path(__file__).with_name("published_splits.yaml").read_bytes())
    return {name: PublishedSplit.model_validate(entry) for name, entry in content.items()}


def published_split(info: ConfigInfo, name: str) -> PublishedSplit:
    split = published_splits()[name]
    if info.settings.get("library") != split.library:
        raise UABenchError(f"{name} is a split of {split.library}, and {info.name} is not that.")
    if split.layout not in (None, info.settings.get("layout")):
        raise UABenchError(
            f"{name} names recordings by the dated folders of the whole {split.library} corpus, "
            f"and {info.name} was imported from a copy without them."
        )
    return split


def classes_of_split(infos: Sequence[ConfigInfo], name: str | None) -> str | None:
    """Return the classes that a split's papers use, if it is a published one."""
    if name not in published_splits():
        return None
    return published_split(infos[0], str(name)).classes
