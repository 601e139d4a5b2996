"""Comparing a result with the one that an earlier release stored."""

import pytest

_INTERVAL = ("low", "high", "reason")


def assert_keeps(old, new, where=""):
    """A later release may add to a result, but not drop or change a score of it.

    Intervals and verdicts are inferences, whose methods CHANGELOG.md may improve.
    """
    if where.endswith(".verdict"):
        assert new["answer"] in ("yes", "no", "cannot_tell", "no_test"), where
    elif isinstance(old, dict):
        is_estimate = {"value", "low", "high"} <= old.keys()
        if is_estimate and new["value"] is not None:
            assert new.get("reason") or new["low"] <= new["value"] <= new["high"], where
        for key, value in old.items():
            if not (is_estimate and key in _INTERVAL):
                assert_keeps(value, new[key], f"{where}.{key}")
    elif isinstance(old, list):
        for before, after in zip(old, new, strict=True):
            assert_keeps(before, after, where)
    else:
        assert new == (pytest.approx(old, abs=1e-6) if isinstance(old, float) else old), where
