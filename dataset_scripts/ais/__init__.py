"""Labelling time from ships' Automatic Identification System (AIS) reports.

Times are seconds since 1970, in UTC. An MMSI is the number that identifies a vessel.
"""
