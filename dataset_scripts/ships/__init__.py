"""The ship-noise libraries: each script yields labelled recordings for one shared import."""
