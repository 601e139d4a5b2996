"""A generated port: a recorder's files, and the AIS reports of the ships that passed it."""

import csv
from dataclasses import dataclass
from datetime import UTC, datetime, timedelta

import numpy as np
import soundfile

from tests.support.ship_runs import boat_sound

DAY = datetime(2024, 5, 1, 8, tzinfo=UTC)
LATITUDE, LONGITUDE = 55.7, 12.6
POSITION = f"{LATITUDE},{LONGITUDE}"
KM_IN_DEGREES = 1 / 62.87  # of longitude, at this latitude
DANISH_TYPES = {52: "Tug", 70: "Cargo", 60: "Passenger", 0: "Undefined"}


@dataclass(frozen=True)
class Visit:
    mmsi: int
    ship_type: int
    start_s: float
    end_s: float
    east_km: float = 0.3
    north_knots: float = 1.0


TUGS_AND_FERRIES = [
    Visit(219_000_000 + minute, ship_type, 60 * minute, 60 * minute + 60)
    for minute, ship_type in {1: 52, 2: 60, 4: 52, 5: 60}.items()
]


def reports(visits, minutes, gap=range(0), day=DAY):
    """Yield time, MMSI, latitude, longitude and type. A distant ship shows that the log runs."""
    for visit in [Visit(219_000_999, 70, 0, 60 * minutes, east_km=30), *visits]:
        longitude = round(LONGITUDE + visit.east_km * KM_IN_DEGREES, 5)
        for at_s in np.arange(visit.start_s, visit.end_s, 10).tolist():
            north = (at_s - (visit.start_s + visit.end_s) / 2) * visit.north_knots / 3600 / 60
            position = round(LATITUDE + north, 5), longitude
            if at_s // 60 not in gap:
                yield day + timedelta(seconds=at_s), visit.mmsi, *position, visit.ship_type


def write_table(path, header, rows):
    with path.open("w", newline="") as file:
        writer = csv.writer(file)
        writer.writerow(header.split(","))
        writer.writerows(rows)
    return path


def write_marine_cadastre(path, rows):
    header = (
        "MMSI,BaseDateTime,LAT,LON,SOG,COG,Heading,VesselName,IMO,CallSign,VesselType,Status,"
        "Length,Width,Draft,Cargo,TransceiverClass"
    )
    cells = (
        [
            mmsi,
            f"{at:%Y-%m-%dT%H:%M:%S}",
            lat,
            lon,
            1,
            0,
            511,
            "A, B",
            "",
            "",
            kind or "",
            *"00000A",
        ]
        for at, mmsi, lat, lon, kind in rows
    )
    return write_table(path, header, cells)


def write_danish(path, rows):
    header = (
        "# Timestamp,Type of mobile,MMSI,Latitude,Longitude,Navigational status,ROT,SOG,COG,"
        "Heading,IMO,Callsign,Name,Ship type,Cargo type,Width,Length,Type of position fixing "
        "device,Draught,Destination,ETA,Data source type,A,B,C,D"
    )
    cells = (
        [f"{at:%d/%m/%Y %H:%M:%S}", "Class A", mmsi, lat, lon, *[""] * 8, DANISH_TYPES[kind]]
        + [""] * 12
        for at, mmsi, lat, lon, kind in rows
    )
    return write_table(path, header, cells)


def write_recordings(folder, samples, rate_hz, file_s, day=DAY, lost=()):
    """Cut audio into files that are named after their start, apart from those that are `lost`."""
    folder.mkdir(parents=True, exist_ok=True)
    for number, at in enumerate(range(0, len(samples), file_s * rate_hz)):
        if number not in lost:
            name = f"port_{day + timedelta(seconds=at / rate_hz):%Y%m%dT%H%M%SZ}.wav"
            soundfile.write(folder / name, samples[at : at + file_s * rate_hz], rate_hz)
    return folder


def write_week(folder, log, visits, minutes, day=DAY, unlogged=(), gap=range(0), lost=()):
    """Write files of 90 s in which each visit can be heard, and the log of all but the unlogged."""
    rate_hz, sounds = 16_000, {52: "tug", 60: "passenger"}
    samples = np.random.default_rng(minutes).normal(0, 0.01, 60 * minutes * rate_hz)
    for seed, visit in enumerate([*visits, *unlogged], minutes + 1):
        sound = boat_sound(sounds[visit.ship_type], visit.end_s - visit.start_s, seed)
        samples[visit.start_s * rate_hz : visit.end_s * rate_hz] += sound
    write_recordings(folder, samples, rate_hz, 90, day, lost)
    write_danish(log, reports(visits, minutes, gap, day))
