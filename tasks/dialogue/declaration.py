"""Whether a model was trained on the benchmark: true, false, or unknown until someone says.

It changes no reply, so it can be declared of a run that is already made.
"""

from typing import Literal

from uabench_hf.errors import UABenchError, unknown_name
from uabench_hf.store.resuming import write_record
from uabench_hf.store.run_folder import RunFolder, RunInfo
from uabench_hf.tasks.dialogue.rows import DIALOGUE_KINDS

TRAINED = "trained_on_benchmark"
_UNTRAINED_BASELINES = ("random", "constant")

YesOrNo = Literal["yes", "no"]


def declared(answer: YesOrNo | bool | None) -> bool | None:
    if answer is None or isinstance(answer, bool):
        return answer
    if answer not in ("yes", "no"):
        raise unknown_name("value of --trained-on-benchmark", str(answer), ["yes", "no"])
    return answer == "yes"


def is_trained(info: RunInfo) -> bool | None:
    is_baseline = info.model.get("own_name", info.model_name) in _UNTRAINED_BASELINES
    trained = info.model.get(TRAINED, False if is_baseline else None)
    return None if trained is None else bool(trained)


def check_not_taken_back(name: str, was: object, now: object) -> None:
    if was and now is False:
        raise UABenchError(
            f"{name} is recorded as trained on the benchmark, and that cannot be taken back."
        )


def as_declared_in(stored: RunInfo, wanted: RunInfo) -> RunInfo:
    """Return the wanted run with the stored one's declaration, so that the two can be compared."""
    model = {key: value for key, value in wanted.model.items() if key != TRAINED}
    if TRAINED in stored.model:
        model[TRAINED] = stored.model[TRAINED]
    return wanted.model_copy(update={"model": model})


def declare_training(run: RunFolder, trained: object) -> RunFolder:
    """Store a declaration in the run. None leaves the run as it is."""
    if trained is None or run.info.model.get(TRAINED) == trained:
        return run
    if run.info.kind not in DIALOGUE_KINDS:
        raise UABenchError("--trained-on-benchmark is for dialogue runs.")
    check_not_taken_back(run.info.model_name, is_trained(run.info), trained)
    info = run.info.model_copy(update={"model": run.info.model | {TRAINED: trained}})
    write_record(run.path / "run.json", info)
    return RunFolder(run.path)
