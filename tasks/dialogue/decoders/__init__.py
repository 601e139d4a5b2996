"""Reading a choice out of a reply."""
