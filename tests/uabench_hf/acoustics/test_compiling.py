"""numba's cache stays out of the package, where it would outlast `pip uninstall`."""

import re
import runpy
from pathlib import Path

import numba
import pytest

KERNEL = """
from uabench_hf.acoustics.compiling import compiled

@compiled()
def doubled(value):
    return 2 * value
"""


@pytest.mark.parametrize("is_writable", [True, False])
def test_nothing_is_written_beside_a_kernel(tmp_path, monkeypatch, is_writable):
    source, cache = tmp_path / "package" / "kernel.py", tmp_path / "cache"
    source.parent.mkdir()
    source.write_text(KERNEL)
    if not is_writable:
        cache.write_text("a file, so that no folder can be made here")
    monkeypatch.setenv("XDG_CACHE_HOME", str(cache))
    monkeypatch.setattr(numba.config, "CACHE_DIR", "")

    assert runpy.run_path(str(source), run_name="kernel")["doubled"](4) == 8
    assert list(source.parent.iterdir()) == [source]
    assert any(tmp_path.glob("cache/numba/*/*.nbi")) == is_writable
    assert numba.config.CACHE_DIR == ""


def test_only_one_module_uses_numba():
    root = Path(__file__).parents[3]
    users = [
        path.name
        for top in ("uabench_hf", "dataset_scripts", "model_adapters", "tasks")
        for path in (root / top).rglob("*.py")
        if re.search(r"(import|from) numba\b", path.read_text("utf-8"))
    ]
    assert users == ["compiling.py"]
