"""Checkpoints whose weights are pickles, which can run code and so are never loaded."""

from collections.abc import Iterable
from pathlib import Path

from huggingface_hub import get_repo_discussions, list_repo_tree, try_to_load_from_cache
from huggingface_hub.hf_api import RepoFile

from uabench_hf.errors import UABenchError
from uabench_hf.model_adapters.hf.checkpoint import Checkpoint
from uabench_hf.store.hub_errors import hub_errors

_SAFE_FILES = {"model.safetensors", "model.safetensors.index.json"}
_PICKLED_FILES = {"pytorch_model.bin", "pytorch_model.bin.index.json"}
# Anyone can open a pull request. transformers, too, trusts only this account's conversions.
_CONVERTER = "SFconvertbot"
_CONVERSION = (
    "import glob, torch, safetensors.torch as s; s.save_file({k: v.contiguous().clone() "
    "for f in glob.glob('pytorch_model*.bin') for k, v in torch.load(f, 'cpu').items()}, "
    "'model.safetensors')"
)


def _has_only_pickles(names: Iterable[str]) -> bool:
    present = set(names)
    return bool(present & _PICKLED_FILES) and not present & _SAFE_FILES


def _files(repository: str, revision: str | None) -> dict[str, str]:
    """Return each file's hash, by its name."""
    entries = list_repo_tree(repository, revision=revision)
    return {entry.path: entry.blob_id for entry in entries if isinstance(entry, RepoFile)}


def _converted(checkpoint: Checkpoint, files: dict[str, str]) -> Checkpoint | None:
    """Return a pull request in which the Hub added safetensors to these very weights."""
    name = checkpoint.source
    deciding = {(path, blob) for path, blob in files.items() if path.endswith((".bin", ".json"))}
    for request in get_repo_discussions(name, author=_CONVERTER, discussion_type="pull_request"):
        if request.author == _CONVERTER and request.status == "open":
            found = Checkpoint.find(name, request.git_reference)
            theirs = _files(name, found.commit)
            if theirs.keys() & _SAFE_FILES and deciding <= theirs.items():
                return found
    return None


def with_safetensors(checkpoint: Checkpoint) -> Checkpoint:
    """Return the checkpoint or, if it holds only pickles, the Hub's conversion of it."""
    source, commit = checkpoint.source, checkpoint.commit
    refusal = f"{checkpoint.name} holds its weights only as a pickle (.bin), which can run code."
    by_hand = f'If you trust it, run this in its folder: python -c "{_CONVERSION}"'
    if commit is None:
        if _has_only_pickles(path.name for path in Path(source).iterdir()):
            raise UABenchError(f"{refusal} {by_hand}")
        return checkpoint
    cached = (try_to_load_from_cache(source, name, revision=commit) for name in _SAFE_FILES)
    if any(isinstance(path, str) for path in cached):
        return checkpoint
    with hub_errors(source):
        files = _files(source, commit)
        found = _converted(checkpoint, files) if _has_only_pickles(files) else checkpoint
    if found is None:
        raise UABenchError(
            f"{refusal} Have the Hub convert it, in the Space safetensors/convert, and run this "
            f"again. Or download it, convert it yourself, and name the folder. {by_hand}"
        )
    return found
