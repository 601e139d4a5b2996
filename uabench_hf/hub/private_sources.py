"""Why a result is private: it comes from a user's own recordings, or from a private repository."""

import re
from collections.abc import Iterable, Iterator

from pydantic import JsonValue

from uabench_hf import defaults
from uabench_hf.dataset_scripts.synthetic import OWN_PROFILES
from uabench_hf.errors import UABenchError
from uabench_hf.hub.repository import Repository
from uabench_hf.store.config_info import ConfigInfo
from uabench_hf.store.run_folder import RunData, RunInfo
from uabench_hf.tasks.dialogue.importers.outside_predictions import hub_models_in

_COMMIT = re.compile("[0-9a-f]{40}")


def _of_repositories(repositories: Iterable[Repository]) -> Iterator[str]:
    for repository in dict.fromkeys(repositories):
        try:
            if repository.is_private():
                yield f"{repository.name} is private"
        except UABenchError:
            yield f"the Hub does not show {repository.name} to be public"


def _of_data(data: Iterable[RunData], models: Iterable[Repository] = ()) -> list[str]:
    configs = list(data)
    own = [f"{each.config} is from your own recordings" for each in configs if each.is_own]
    datasets = [Repository(each.hub_dataset, "dataset") for each in configs if each.hub_dataset]
    return [*dict.fromkeys(own), *_of_repositories([*datasets, *models])]


def private_in_configs(configs: Iterable[ConfigInfo]) -> list[str]:
    infos = list(configs)
    with_casts = [f"{i.name} holds your own casts" for i in infos if OWN_PROFILES in i.caveats]
    return [*_of_data(map(RunData.of, infos)), *with_casts]


def _hub_models(identity: JsonValue) -> Iterator[str]:
    """Yield the Hub models in an identity, at any depth, as with a probe's encoders."""
    if isinstance(identity, list):
        for each in identity:
            yield from _hub_models(each)
    elif isinstance(identity, dict):
        name = str(identity.get("own_name", identity.get("name")))
        if "hub_id" in identity:
            yield str(identity["hub_id"])
        elif identity.get("on_hub") or _COMMIT.fullmatch(str(identity.get("fingerprint"))):
            yield name.removeprefix("hf:")  # an encoder, or an audio classifier
        elif "backbone_sha256" in identity and identity.get("backbone") != defaults.BACKBONE:
            yield str(identity.get("backbone"))
        elif "replies_sha256" in identity:
            yield from hub_models_in(name)  # another harness ran it, and logged only its name
        yield from _hub_models(list(identity.values()))


def private_in_runs(runs: Iterable[RunInfo]) -> list[str]:
    infos = list(runs)
    models = _hub_models([info.model for info in infos])
    return _of_data(
        (data for info in infos for data in info.all_data),
        (Repository(name, "model") for name in models if "/" in name),
    )
