"""A dialogue run's scores and analyses, as functions of its rows."""
