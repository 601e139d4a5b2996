"""Turns 1 and 2 as tasks of lm-evaluation-harness, and our chat models as one of its models.

That harness has no turns. But only the right letter opens the gate, so turn 2 is a request of its
own with that letter as history, and counts only if turn 1 was right.
"""

from pathlib import Path

TASK_FOLDER = str(Path(__file__).resolve().parent)
