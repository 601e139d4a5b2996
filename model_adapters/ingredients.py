"""What a user's classifier is made of, beyond its class's source: arrays, files and local modules.

A change to any of these is only a suspicion. Whether the model changed is then tested by fitting.
"""

import hashlib
import sys
import sysconfig
from collections.abc import Iterator, Mapping
from itertools import islice
from os import PathLike
from os.path import isdir, isfile
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

import numpy as np

from uabench_hf.files import file_sha256, json_sha256, remembered_sha256
from uabench_hf.model_adapters.source_hash import code_objects

_MOST_INGREDIENTS = 20_000
_MOST_LEVELS = 40
_WEIGHTS_SUFFIXES = {".npy", ".npz", ".pt", ".pth", ".bin", ".ckpt", ".safetensors", ".onnx", ".h5"}
_WEIGHTS_SUFFIXES |= {".pkl", ".joblib", ".json", ".yaml"}
_STANDARD_LIBRARY = Path(sysconfig.get_path("stdlib"))
_INSTALL_FOLDERS = {"site-packages", "dist-packages"}


def _local_file(module_name: str | None) -> Path | None:
    """Return the source of a module that the user may edit."""
    file = getattr(sys.modules.get(module_name or ""), "__file__", None)
    if not file or not isfile(file) or str(module_name).partition(".")[0] == "uabench_hf":  # noqa: PTH113
        return None
    path = Path(file)
    is_installed = path.is_relative_to(_STANDARD_LIBRARY) or _INSTALL_FOLDERS & set(path.parts)
    return None if is_installed else path


def _weights_files(text: str) -> list[Path]:
    # These two functions, unlike Path's, take any text.
    if text.strip("./") and isdir(text):  # noqa: PTH112
        return sorted(path for path in Path(text).iterdir() if path.suffix in _WEIGHTS_SUFFIXES)
    return [Path(text)] if isfile(text) and Path(text).suffix in _WEIGHTS_SUFFIXES else []  # noqa: PTH113


def _members(value: Any, home: str) -> Mapping[Any, Any]:
    """Return what a value holds or uses. Code is followed only where the user wrote it."""
    if isinstance(value, Mapping):
        return value
    if isinstance(value, list | tuple):
        return dict(enumerate(value))
    if isinstance(value, ModuleType):
        public = {name: each for name, each in vars(value).items() if not name.startswith("__")}
        return public if _local_file(value.__name__) else {}
    if isinstance(value, FunctionType | type):
        if value.__module__ != home and not _local_file(value.__module__):
            return {}
        if isinstance(value, type):
            return {"bases": value.__bases__, **vars(value)}
        codes = list(code_objects(value.__code__))
        names = [name for code in codes for name in code.co_names]
        texts = [each for code in codes for each in code.co_consts if isinstance(each, str)]
        return {
            "defaults": value.__defaults__,
            **{Path(text).name: text for text in texts if _weights_files(text)},
            **{name: value.__globals__.get(name, sys.modules.get(name)) for name in names},
        }
    module = type(value).__module__.partition(".")[0]
    if module == "uabench_hf":
        return value.identity() if hasattr(value, "identity") else {}
    if module in sys.stdlib_module_names and module not in ("types", "argparse"):
        return {}
    return {"class": type(value), **getattr(value, "__dict__", {})}


def _walk(value: Any, name: str, home: str, seen: dict[int, Any]) -> Iterator[tuple[str, str]]:
    if isinstance(value, str | PathLike):
        contents = [remembered_sha256(path) for path in _weights_files(str(value))]
        yield name, json_sha256(contents or str(value))
    elif isinstance(value, int | float):
        yield name, repr(value)
    elif isinstance(value, np.ndarray) or type(value).__name__ in ("Tensor", "Parameter"):
        array = value if isinstance(value, np.ndarray) else value.detach().float().cpu().numpy()
        yield name, hashlib.sha256(np.asarray(array).tobytes()).hexdigest()
    elif id(value) not in seen and name.count(".") < _MOST_LEVELS:
        seen[id(value)] = value  # kept alive, or another object could take its id
        module = (
            value.__name__ if isinstance(value, ModuleType) else getattr(value, "__module__", "")
        )
        if module != home and (source := _local_file(module)):
            yield source.name, file_sha256(source)
        for key, member in list(_members(value, home).items()):
            yield from _walk(member, f"{name}.{key}", home, seen)


def ingredients_of(model: object) -> dict[str, str]:
    """Return a short hash of each thing that an unfitted model holds, names or imports."""
    found = _walk(model, type(model).__name__, type(model).__module__, {})
    return {name: value[:24] for name, value in islice(found, _MOST_INGREDIENTS)}
