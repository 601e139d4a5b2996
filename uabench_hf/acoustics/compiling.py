"""Compiling with numba, whose cache of machine code must not lie in the installed package.

pip removes the files that it installed and their bytecode, and nothing else. A cache beside the
source would outlast `pip uninstall`, and its folder would then shadow an editable install.
"""

import os
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import numba

Kernel = TypeVar("Kernel", bound=Callable[..., Any])


def _writable_cache_folder() -> str:
    """Return NUMBA_CACHE_DIR, or numba's folder in the user's cache, or "" if it is read-only."""
    user_cache = os.environ.get("XDG_CACHE_HOME") or "~/.cache"
    with suppress(OSError, RuntimeError):  # RuntimeError: the user has no home
        folder = Path(numba.config.CACHE_DIR or f"{user_cache}/numba").expanduser()
        folder.mkdir(parents=True, exist_ok=True)
        if os.access(folder, os.W_OK):
            return str(folder)
    return ""


def compiled(error_model: str = "python") -> Callable[[Kernel], Kernel]:
    def compile_kernel(kernel: Kernel) -> Kernel:
        # numba reads its setting when it wraps a function. Other libraries keep their own caches.
        before, folder = numba.config.CACHE_DIR, _writable_cache_folder()
        numba.config.CACHE_DIR = folder
        try:
            return numba.njit(kernel, cache=bool(folder), nogil=True, error_model=error_model)
        finally:
            numba.config.CACHE_DIR = before

    return compile_kernel
