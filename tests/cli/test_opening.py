"""Files that cannot be opened in the usual way: they open all the same, or the true cause is named."""

import os
import subprocess
from pathlib import Path

import h5py
import numpy as np
import pytest

# Written by h5py 3.16 with HDF5 2.0.0 under libver="latest". Every dataset is np.arange(24).reshape(2, 3, 4):
# `packed` is compressed, `flagged` has a boolean attribute and then scale_factor = 0.5,
# and `plain` has neither.
NEWER = Path(__file__).parent / "hdf5_2.h5"

NO_LOCKS = """
#include <errno.h>
#include <fcntl.h>
#include <stdarg.h>
#include <sys/syscall.h>
#include <unistd.h>
int flock(int file, int how) { errno = CODE; return -1; }
int fcntl(int file, int command, ...) {
  va_list rest;
  va_start(rest, command);
  void* argument = va_arg(rest, void*);
  if (command != F_SETLK && command != F_OFD_SETLK) return syscall(SYS_fcntl, file, command, argument);
  errno = CODE;
  return -1;
}
"""


def refusal(desk, name, dataset="raw"):
    return desk.refusal("inspect", name, "--dataset", dataset)


@pytest.mark.parametrize("code", ["524", "ENOLCK", "ENOSYS"])
def test_a_file_system_without_locks(desk, code):
    compile_library = ["cc", "-shared", "-fPIC", "-D_GNU_SOURCE", f"-DCODE={code}", "-x", "c", "-"]
    subprocess.run([*compile_library, "-o", desk / "no_locks.so"], input=NO_LOCKS, text=True, check=True)
    data = desk.labelled("parts.h5")
    layout = h5py.VirtualLayout(data["raw"].shape, "f4")
    layout[:] = h5py.VirtualSource("parts.h5", "raw", data["raw"].shape)
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_virtual_dataset("raw", layout)
        file["label"] = h5py.ExternalLink("parts.h5", "/label")
    desk.train("usual", data={"train": "parts.h5"})
    env = os.environ | {"LD_PRELOAD": str(desk / "no_locks.so"), "ASAN_OPTIONS": "verify_asan_link_order=0"}
    desk.run("train", desk.config(), "-o", "run", env=env)
    desk.run("predict", "run/model.h5", "a.h5", "-o", "p", env=env)
    expected = desk.predict("parts.h5", run="usual")
    np.testing.assert_array_equal(desk.read("p/a_predictions.h5", "predictions"), expected)


def test_a_linked_file_that_is_being_written(desk):
    desk.labelled("parts.h5")
    desk.write("a.h5", raw=h5py.ExternalLink("parts.h5", "/raw"))
    with h5py.File(desk / "parts.h5", "r+"):
        assert "parts.h5: another program has it open for writing" in refusal(desk, "a.h5")
        desk.run("inspect", "a.h5", "--dataset", "raw", env=os.environ | {"HDF5_USE_FILE_LOCKING": "FALSE"})


def test_a_file_from_hdf5_2_is_read_or_named_as_newer(desk):
    assert desk.json("inspect", NEWER, "--dataset", "plain")["max"] == 23
    if "HDF5 2." in desk.run("--version").stdout:
        assert desk.json("inspect", NEWER, "--dataset", "packed")["max"] == 23
        assert desk.json("inspect", NEWER, "--dataset", "flagged")["max"] == 11.5
        return
    desk.write("a.h5", raw=h5py.SoftLink("/far"), far=h5py.ExternalLink(NEWER, "/packed"))
    for message in (refusal(desk, NEWER, "packed"), refusal(desk, NEWER, "flagged"), refusal(desk, "a.h5")):
        assert all(words in message for words in ("hdf5_2.h5:/", "newer format", 'libver="latest"', "conda"))


def test_each_broken_way_to_a_dataset_has_its_own_cause(desk):
    desk.labelled("cut.h5")
    os.truncate(desk / "cut.h5", 3000)
    desk.labelled("other.h5")
    links = {
        "to_cut": h5py.ExternalLink("cut.h5", "/raw"),
        "to_nothing": h5py.ExternalLink("other.h5", "/absent"),
        "circle": h5py.SoftLink("/circle"),
        "far_circle": h5py.ExternalLink("a.h5", "/far_circle"),
        "group/raw": np.zeros(3),
    }
    desk.write("a.h5", **links)
    assert "cut.h5: it is truncated" in refusal(desk, "cut.h5")
    assert "cut.h5: it is truncated" in refusal(desk, "a.h5", "to_cut")
    assert "other.h5:/absent, which is missing" in refusal(desk, "a.h5", "to_nothing")
    assert "in a circle" in refusal(desk, "a.h5", "circle")
    assert "in a circle" in refusal(desk, "a.h5", "far_circle")
    assert "a group of that name" in refusal(desk, "a.h5", "group")
    assert 'no dataset "group/raw/more"' in refusal(desk, "a.h5", "group/raw/more")
    assert "absent.h5: it cannot be opened: No such file" in refusal(desk, "absent.h5")


def test_values_in_a_raw_file_that_is_too_short(desk):
    np.arange(24, dtype="f4").tofile(desk / "values.bin")
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("raw", (2, 3, 4), "f4", external=[("values.bin", 0, h5py.h5f.UNLIMITED)])
    assert desk.json("inspect", "a.h5", "--dataset", "raw")["max"] == 23
    os.truncate(desk / "values.bin", 92)
    assert "values.bin, which is too short" in refusal(desk, "a.h5")
