"""Single-turn multiple choice about what a clip holds, with answers from its record."""
