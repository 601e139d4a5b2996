"""The generated dialogue corpora: a recipe is planned, split, then rendered."""

OWN_PROFILES = "The user's own sound-speed profiles replace the recipe's."
"""The caveat of a corpus whose settings hold a user's casts."""
