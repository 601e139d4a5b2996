import pytest

from tests.support.spies import Spy


@pytest.fixture(autouse=True)
def no_pages(monkeypatch):
    """Skip report.html, whose figures take longer to draw than a tiny model takes to fit."""
    monkeypatch.setattr("uabench_hf.api.runs.write_run_report", lambda run: "skipped")


@pytest.fixture
def spy():
    Spy.fits.clear()
    return Spy()
