"""Rebuilding VTUAD from Ocean Networks Canada's (ONC) hydrophone audio and AIS logs.

The archive holds files under ONC's names, at any depth. A download takes up to 29 MB for five
minutes of audio.

    ICLISTENAF2523_20170701T000105.178Z.wav                   or .flac
    DIGITALYACHTAISNET1302-0097-01_20170701T000000.000Z.txt   lines of: time, space, NMEA sentence
    deployments.json                                          optional; --download writes it

The hydrophone's position comes from --position, else from each deployment. Only one receiver's logs
are read, since another's would hide its outages.

Rules:

1. Position reports (AIS messages 1, 2, 3, 18 and 19) with a valid checksum and a nine-digit MMSI
   are kept within 15 km, in temporary files, at 32 bytes each. A vessel heard only once is
   dropped. Gaps of up to 20 minutes are filled along a straight line, about every 20 s.
2. A vessel's type is the one that it sends most often (messages 5, 19 and 24): 30 is fishing; 31,
   32 and 52 tug; 33 dredger; 36 sailing; 37 pleasurecraft; 50 pilotvessel; 51 rescue; 60 to 69
   passengership; 70 to 79 cargo; 80 to 89 tanker; any other, or none, other.
3. A UTC minute is "vessel" if exactly one vessel is inside the exclusion radius, and all its
   positions there are inside the inclusion radius, which is 2 km less. It is "background" if none
   is inside the exclusion radius.
4. A clip is a run of such minutes with unbroken audio: by default at least 30 of background, or 2
   of a vessel, as in the paper's rebuild. The original VTUAD has 5.

With several radii, each minute goes to the widest that can use it. The original pipeline runs all
ten that way, so its 4 km scenario has fewer minutes than the default here.

Other differences from the published pipeline:

- It appends an interval inside one file to itself. Here a clip holds its samples once.
- It drops a run's first minute, and bridges evenly spaced gaps. Here a run is exactly its
  consecutive minutes.
- Its vessel may change within a run. Here a change of MMSI starts a new clip.
- It counts an AIS outage as background. Here three minutes without any sentence are not used.
- It counts a ship that sends type 0 as background. Here that ship is "other".
- Its coarse box uses the cosine of longitude. Here distances are on the WGS 84 ellipsoid.
- Its metadata.csv has water temperature and salinity. Ours does not.
"""
