from pathlib import Path

import numpy as np
import pytest

import rlzoo
from rlzoo.envs.racing.circuit_files import read_circuit
from rlzoo.envs.racing.track import circuit_line

CLEAN = "0,0\n10.5,-1\n12,8.25\n-2,9\n"
POINTS = [0, 10.5 - 1j, 12 + 8.25j, -2 + 9j]


def read(text):
    Path("track.csv").write_bytes(text.encode())
    return read_circuit(Path("track.csv"))


@pytest.mark.parametrize(
    "text",
    [
        CLEAN,
        CLEAN + "0,0",
        "0,0\n" + CLEAN,
        "\ufeffX,Y\r\n" + CLEAN.replace("\n", "\r\n\r\n"),
        CLEAN.replace(",", "\t").replace("\n", "\r"),
        CLEAN.replace(",", "   "),
        CLEAN.replace(",", ", "),
        "My track, 2nd lap;\n;\nx (m);y (m)\n" + CLEAN.replace(",", ";").replace(".", ",") + ";\n",
        "Lap of 2024\n\neast,north\n" + CLEAN,
        '"0","0"\n"10,5","-1"\n"12","8,25"\n"-2","9"',
        "# x_m,y_m,w_tr_right_m\n" + CLEAN.replace("\n", ",5\n"),
        ",name,y,x\n0,start,0,0\n1,,-1,1.05e1\n2,T1,8.25,+12\n3,T2,9,\u22122\n",
        "," + CLEAN.replace("\n", ",,\n,"),
    ],
)
def test_files_as_people_save_them_give_the_same_points(text):
    assert read(text).tolist() == POINTS


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("", "no line of it has two numbers"),
        ("0,0\n1,1\n2,2\n", "three points that are not on one line"),
        ("5,5\n5,5\n", "three points"),
        (CLEAN + "3,1O\n", "line 5 has '1O'"),
        (CLEAN + "#DIV/0!,3\n", "line 5 has '#DIV/0!'"),
        (CLEAN + "3\n", "line 5 has nothing"),
        (CLEAN + "nan,4\n", "line 5 has 'nan'"),
        (CLEAN + "1e999,4\n", "line 5 has a number too large"),
        (CLEAN + "3,4,5\n", "line 5 has more cells"),
        ("O,0\n" + CLEAN, "line 1 has only one number"),
        ("x,y\nO,0\n" + CLEAN, "line 2 has 'O'"),
        ("1,0,0\n2,5,0\n3,5,5\n", "line 1 has 3 cells, and no header"),
        ("lat,lon\n" + CLEAN, "line 1 names a latitude"),
        ("0;0\n1,200;0\n900;700\n", "line 2 has '1,200'"),
    ],
)
def test_a_malformed_file_is_refused_with_its_line_and_cause(text, cause):
    with pytest.raises(rlzoo.ConfigError, match=cause):
        read(text)


def test_units_and_the_spacing_of_points_make_no_difference():
    turns = 2 * np.pi * np.linspace(0, 1, 300, endpoint=False) ** 2
    for scale in (1e-3, 1e4):
        line = circuit_line(scale * np.exp(1j * turns), 700)
        np.testing.assert_allclose(abs(line), 700 / (2 * np.pi), rtol=1e-3)
        np.testing.assert_allclose(abs(line - np.roll(line, 1)), 3.5, rtol=1e-3)


def test_a_missing_file_or_a_wrong_name_stops_a_run_before_it_starts():
    with pytest.raises(rlzoo.ConfigError, match="Cannot read the circuit"):
        rlzoo.compose("env=car_racing", "env.tracks=[mine.csv]")
    with pytest.raises(rlzoo.ConfigError, match="Did you mean 'Oval'"):
        rlzoo.compose("env=car_racing", "env.tracks=[ovale]")
