"""Whatever is wrong with one file, the others of its batch are done."""

import json
import os

import h5py
import numpy as np
import pytest


@pytest.fixture(autouse=True)
def trained(desk):
    desk.labelled("a.h5")
    desk.labelled("set/z.h5")
    desk.train()


def only_failure(desk, *options, command=("predict", "-o", "out")):
    done = desk.run(command[0], "run/model.h5", "set", *command[1:], *options, "--json", status=2)
    result = json.loads(done.stdout)
    assert [entry["file"] for entry in result["files"]] == ["set/z.h5"]
    assert len(result["failed"]) == 1
    if command[0] == "predict":
        assert desk.read("out/z_predictions.h5", "labels").shape == (5, 6, 7)
    return result["failed"][0]["error"]


@pytest.mark.parametrize("letter", "aé")
def test_the_longest_names_that_an_output_can_have(desk, letter):
    stems = [letter * (238 // len(letter.encode())) + end for end in ("01", "02")]
    for stem in stems:
        desk.labelled(f"set/{stem}.h5")
    desk.run("predict", "run/model.h5", "set", "-o", "out")
    assert sorted(os.listdir(desk / "out")) == sorted(f"{stem}_predictions.h5" for stem in [*stems, "z"])


@pytest.mark.parametrize("options", [(), ("--skip-existing",), ("--overwrite",)])
def test_a_name_that_is_too_long_for_its_output(desk, options):
    desk.labelled(f"set/{'a' * 250}.h5")
    assert "File name too long" in only_failure(desk, *options)
    assert os.listdir(desk / "out") == ["z_predictions.h5"]


@pytest.mark.parametrize("name", ["b_predictions.h5", ".b_predictions.h5.partial"])
def test_a_folder_in_the_way_of_an_output(desk, name):
    desk.labelled("set/b.h5")
    (desk / "out" / name).mkdir(parents=True)
    assert "b_predictions.h5" in only_failure(desk, "--overwrite")


@pytest.mark.parametrize("command", [("predict", "-o", "out"), ("evaluate",)])
def test_a_chunk_that_is_larger_than_the_memory(desk, command):
    with h5py.File(desk / "set/b.h5", "w") as file:
        file.create_dataset("raw", (2, 256, 256, 256), "f4", chunks=(2, 256, 256, 256))
        file.create_dataset("label", (256, 256, 256), "u1")
    assert "raise --memory" in only_failure(desk, "--memory", "64M", command=command)


def test_an_output_that_is_larger_than_the_disk(desk):
    with h5py.File(desk / "set/b.h5", "w") as file:
        file.create_dataset("raw", (2, 8192, 8192, 8192), "u1", chunks=(1, 64, 64, 64))
    free = os.statvfs(desk.folder)
    if free.f_bavail * free.f_frsize > 9 * 8192**3:
        pytest.skip("this disk has room for it")
    assert "make room" in only_failure(desk, "--compression", "none")


def test_damage_that_crashes_the_hdf5_library(desk):
    desk.labelled("set/b.h5")
    text = "x" * 77
    with h5py.File(desk / "set/b.h5", "r+") as file:
        file["raw"].attrs["axistags"] = text
    # A string of variable length lies in a heap, behind a length that has no checksum.
    content = (desk / "set/b.h5").read_bytes()
    sound, damaged = (np.uint64(length).tobytes() + text.encode() for length in (77, 2**40))
    assert content.count(sound) == 1
    (desk / "set/b.h5").write_bytes(content.replace(sound, damaged))
    assert "damaged" in only_failure(desk)
