"""The result of `uabench check`."""

import math

from uabench_hf.tasks.dialogue.check import CheckResult

_CONCLUSIONS = {
    "pass": "The check passed.",
    "warning": "The check passed, with warnings.",
    "inconclusive": "The check is inconclusive. Run with --control silence to learn more.",
    "fail": "The check failed: do not trust a run of this model.",
}


def check_text(verdict: CheckResult) -> str:
    """Return plain text. Markdown would escape the replies that it quotes, such as <think>."""
    rows = [("Check", "Result", "Detail")]
    rows += [(each.name, each.status, " ".join(each.detail.split())) for each in verdict.findings]
    name_width, status_width = (max(len(row[at]) for row in rows) for at in (0, 1))
    lines = [
        f"| {name:<{name_width}} | {status:<{status_width}} | {detail}"
        for name, status, detail in rows
    ]
    paragraphs = ["\n".join(lines)]
    if verdict.seconds_per_dialogue is not None:
        hours, minutes = divmod(math.ceil(verdict.seconds_per_dialogue * verdict.clips / 60), 60)
        duration = f"{hours} h {minutes} min" if hours else f"{minutes} min"
        paragraphs.append(
            f"A run on {verdict.test_set} ({verdict.clips:,} clips) would take about "
            f"{duration}, and as long again for each control. That is from "
            f"{verdict.timed_dialogues} dialogues; larger batches are faster."
        )
    return "\n\n".join([*paragraphs, _CONCLUSIONS[verdict.status]])
