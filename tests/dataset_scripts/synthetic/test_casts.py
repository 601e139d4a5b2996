"""Sound-speed casts as instruments and people save them."""

import numpy as np
import pytest

from tests.support.labels import CASES
from uabench_hf.dataset_scripts.synthetic.profiles import read_profiles
from uabench_hf.errors import UABenchError


@pytest.fixture
def read(tmp_path):
    def invoke(text, name="cast.csv", **headers):
        (tmp_path / name).write_text(text, encoding="utf-8")
        return read_profiles(tmp_path / name, headers)

    return invoke


def speeds_at(profile, depths_m):
    return np.interp(depths_m, profile.depth_m, profile.sound_speed_mps).tolist()


def mackenzie(celsius, psu, depth_m):
    """Mackenzie (1981), J. Acoust. Soc. Am. 70, without its terms for great depths."""
    warmth = 4.591 * celsius - 5.304e-2 * celsius**2 + 2.374e-4 * celsius**3
    return 1448.96 + warmth + (1.34 - 1.025e-2 * celsius) * (psu - 35) + 1.63e-2 * depth_m


@pytest.mark.parametrize("case", ["castaway-csv/cast.csv", "seabird-cnv/cast.cnv"])
def test_an_instruments_own_file(case):
    (profile,) = read_profiles(CASES / "casts" / case)
    assert speeds_at(profile, [0, 10, 25, 60]) == [1504.2, 1501.4, 1494.4, 1488.5]
    assert profile.depth_m[-1] == 60


def test_a_raw_cast_loses_its_rows_in_air_and_averages_repeats(capsys):
    (profile,) = read_profiles(CASES / "casts/raw-down-and-up-cast/cast.csv")
    assert speeds_at(profile, [0, 10, 25, 60]) == [1504.215, 1501.355, 1494.43, 1488.5]
    assert "Dropped 2 rows that were logged in air" in capsys.readouterr().err


def test_speed_is_computed_from_pressure_salinity_and_temperature():
    (profile,) = read_profiles(CASES / "casts/argo-no-sound-speed/float.csv")
    assert profile.depth_m[-1] == pytest.approx(60e4 / (1027 * 9.81), abs=0.1)
    expected = [mackenzie(14, 35, 5), mackenzie(9.2, 35, 60)]
    assert speeds_at(profile, [5, 60]) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    "text",
    [
        "Depth in metres;Speed of sound [m s-1]\n0;1524\n30,48;1493,52\n",
        "depth,sv\n0 m,1524 m/s\n30.48m,1493.52 m/s\nTotal,3017.52\n",
        "n,depth,sv\n1,0,1524\n2,30.48,1493.52\nMean,15.24,1508.76\n",
        "Depth (ft),SV (ft/s)\n0,5000\n100,4900\n",
        "z,c\n0,1524\n-30.48,1493.52\n",
        "depSM,svCM\n0,1524\n5,NaN\n9,-999\n12,\n30.48,1493.52\n",
        "Depth,Sound velocity,Temperature (K)\nm,m/sec,\n0,1524,290\n30.48,1493.52,280\n",
    ],
)
def test_spellings_give_one_profile(read, text):
    (profile,) = read(text)
    assert profile.depth_m == pytest.approx([0, 30.48])
    assert profile.sound_speed_mps == pytest.approx([1524, 1493.52])


def test_columns_can_be_named(read):
    (profile,) = read("a,b,depth\n0,1500,7\n9,1490,7\n", depth="a", speed="b")
    assert (profile.depth_m, profile.sound_speed_mps) == ([0, 9], [1500, 1490])


def test_the_ways_down_and_up_are_averaged_and_not_interleaved(read):
    down = [f"{at},{1500 - at / 10 + 0.5}" for at in range(51)]
    up = [f"{at - 0.5},{1500 - (at - 0.5) / 10 - 0.5}" for at in range(50, 0, -1)]
    (profile,) = read("\n".join(["depth,speed", *down, *up]))
    assert speeds_at(profile, [10, 20.5, 40]) == pytest.approx([1499, 1497.95, 1496], abs=0.06)


def test_argo_cycles_are_profiles_and_flagged_or_dry_rows_are_dropped(read):
    rows = ["7,1,0.1,20,0.02,1", "7,1,5,14,35,1", "7,1,30,2,35,4", "7,1,60,14,35,1"]
    header = "platform_number,cycle_number,pres,temp,psal,temp_qc"
    first, second = read("\n".join([header, *rows, "7,2,5,9,35,1", "7,2,60,9,35,1"]))
    assert (first.name, second.name) == ("7 1", "7 2")
    expected = [mackenzie(14, 35, 5), mackenzie(14, 35, 30)]
    assert speeds_at(first, [0, 30]) == pytest.approx(expected, abs=0.3)


def test_a_whp_exchange_cast_loses_its_flagged_levels(read):
    text = (CASES / "casts/whp-exchange-cast/cast_ct1.csv").read_text()
    (profile,) = read(text)
    good = [(15, 35.5, 2), (14.8, 35.5, 19.8), (12.9, 35.55, 59.5), (12.1, 35.6, 99.2)]
    assert profile.depth_m == pytest.approx([0, 19.8, 59.5, 99.2], abs=0.1)
    expected = [mackenzie(*level) for level in good]
    assert profile.sound_speed_mps == pytest.approx(expected, abs=0.3)
    assert [profile] == read(text, pressure="CTDPRS", temperature="CTDTMP", salinity="CTDSAL")
    assert [profile] == read(text.replace("_FLAG_W", "_FLAG_I").replace("ITS-90", "ITS-68"))


@pytest.mark.parametrize("is_sorted", [False, True])
def test_a_raw_casts_soak_and_spikes_do_not_take_its_points(read, is_sorted):
    def true_mps(depth_m):
        return 1515 - 24 * np.tanh((depth_m - 120) / 40)

    rng = np.random.default_rng(0)
    way_m = np.linspace(0.5, 300, 2400)
    soak_m = rng.uniform(0, 3, 1000)
    depths_m = np.concatenate([soak_m, way_m, way_m[::-1]]).round(3)
    speeds_mps = true_mps(depths_m) + rng.normal(0, 0.05, len(depths_m))
    speeds_mps[:1000][soak_m < 1.5] = rng.uniform(1500, 1538, (soak_m < 1.5).sum())  # no pump yet
    speeds_mps[1000::97] -= 20
    rows = list(zip(depths_m, speeds_mps, strict=True))
    lines = [f"{depth},{speed:.2f}" for depth, speed in (sorted(rows) if is_sorted else rows)]
    (profile,) = read("\n".join(["depth,speed", *lines]))
    metres = np.arange(300)
    assert speeds_at(profile, metres) == pytest.approx(true_mps(metres), abs=0.25)


def test_a_cnv_file_with_pressure_two_sensors_and_a_bad_flag(read):
    names = ["prDM: Pressure, Digiquartz [db]", "t090C: Temperature [ITS-90, deg C]"]
    names += [
        "t190C: Temperature, 2 [ITS-90, deg C]",
        "sal00: Salinity, Practical [PSU]",
        "flag:  0.000e+00",
    ]
    rows = [(5, 14, 3, 35, 0), (9, "-9.990e-29", 3, 35, 0), (60, 9, 3, 35, 0)]
    head = "".join(f"# name {at} = {name}\n" for at, name in enumerate(names))
    body = "".join("".join(f"{cell:>11}" for cell in row) + "\n" for row in rows)
    (profile,) = read(f"* Sea-Bird\n{head}*END*\n{body}", "cast.cnv")
    expected = [mackenzie(14, 35, 5), mackenzie(9, 35, 60)]
    assert speeds_at(profile, [0, 60]) == pytest.approx(expected, abs=0.3)


@pytest.mark.parametrize(
    ("name", "text", "complaint"),
    [
        ("a.csv", "depth,speed\n0,1500\n-5,1500\n10,4900\n", r"(?s)row 3.*row 4"),
        ("a.csv", "depth,speed\n0,1500\n50,1490\n0,1501\n50,1491\n", "row 4.*profile_id"),
        ("a.csv", "depth,speed\n0,1500\n0,1520\n50,1490\n50,1499\n", "profile_id"),
        ("a.csv", "depth,temp,sal\n0,57,35\n50,48,35\n", "temp is 57"),
        ("a.csv", "depth,speed\n0,1500\n5 fathoms,1490\n", "unit cannot be read"),
        ("a.csv", "Pressure (psi),speed\n15,1500\n90,1490\n", "is in psi"),
        ("a.csv", "depth,temperature\n0,14\n50,9\n", "both temperature and salinity"),
        ("a.rsk", "SQLite format 3\0", "Ruskin"),
        ("a.asvp", "( SoundVelocity 1.0 0 )\n0.0 1500.0\n", "Export the cast"),
    ],
)
def test_what_cannot_be_used_names_its_cause(read, name, text, complaint):
    with pytest.raises(UABenchError, match=complaint):
        read(text, name)


def test_the_command_passes_named_columns_on(cli, tmp_path):
    (tmp_path / "a.csv").write_text("a,b\n0,1500\n9,4900\n")
    build = ["build", "--profiles", tmp_path / "a.csv", "--data", tmp_path / "data"]
    assert "--speed-column" in cli(*build, status=1).err
    named = cli(*build, "--depth-column", "a", "--speed-column", "b", status=1)
    assert "row 3: b is 4900" in named.err
