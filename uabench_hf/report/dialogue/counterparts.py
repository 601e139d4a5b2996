"""Which of our tables and figures corresponds to which of the UA-Bench paper's."""

_NUMBERS = {
    "accuracy": "Table 4",
    "conditional": "Table 4",
    "families": "Table 5",
    "outcomes": "Table 6",
    "terciles": "Table 7",
    "lexical-with-names": "Table 8",
    "control-silence": "Table 9",
    "distributions": "Figure 5",
    "outcome-stages": "Figure 7",
    "tercile-recall": "Figure 8",
    "accuracy-levels": "Figure 9",
    "examples": "Figure 10",
    "ship-spectra": "Figure 11",
}
COUNTERPARTS = {name: f"{number} of the UA-Bench paper" for name, number in _NUMBERS.items()}
