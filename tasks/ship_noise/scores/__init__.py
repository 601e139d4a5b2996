"""A ship run's scores, as functions of its rows."""
