"""An input that changes while it is read must fail, since HDF5 would go on with zeros or a mixture."""

import os
import shutil
import signal
import time

import h5py
import numpy as np
import pytest

SHAPE = (96, 96, 96)
SMALL_TILES = ("--tile", "2,4,4", "--threads", "1")


def cut(path):
    os.truncate(path, path.stat().st_size // 4)


def overwrite_and_backdate(path):
    before = path.stat()
    with path.open("r+b") as file:
        file.seek(before.st_size // 2)
        file.write(bytes(1000))
    os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


def replace(path):
    shutil.copy(path, path.with_suffix(".new"))
    overwrite_and_backdate(path.with_suffix(".new"))
    path.with_suffix(".new").replace(path)


def share(path):
    path.chmod(0o444)
    os.link(path, path.with_suffix(".backup"))


def meddle(desk, words, is_due, change):
    """Runs a command, holds it still for `change` once it is due, and gives its status and messages."""
    process = desk.start(*words)
    while not is_due(process):
        assert process.poll() is None, process.stderr.read()
        time.sleep(0.001)
    process.send_signal(signal.SIGSTOP)
    change()
    process.send_signal(signal.SIGCONT)
    messages = process.communicate(timeout=120)[1]
    return process.returncode, messages


def has_read(size):
    def is_due(process):
        with open(f"/proc/{process.pid}/io") as counts:
            return int(counts.readline().split()[1]) > size

    return is_due


def write_volume(desk, how):
    """Makes big.h5, whose input's values lie in the file that is returned."""
    raw = desk.labelled("big.h5" if how == "own" else "values.h5", SHAPE)["raw"]
    if how == "own":
        return desk / "big.h5"
    with h5py.File(desk / "big.h5", "w") as file:
        if how == "link":
            file["raw"] = h5py.ExternalLink("values.h5", "/raw")
        elif how == "raw file":
            raw.tofile(desk / "values.bin")
            file.create_dataset("raw", raw.shape, raw.dtype, external=[("values.bin", 0, raw.nbytes)])
            return desk / "values.bin"
        elif how == "virtual":
            desk.write("first.h5", raw=raw[:, :8])
            layout = h5py.VirtualLayout(raw.shape, raw.dtype)
            layout[:, :8] = h5py.VirtualSource("first.h5", "raw", raw[:, :8].shape)
            layout[:, 8:] = h5py.VirtualSource("values.h5", "raw", raw.shape)[:, 8:]
            file.create_virtual_dataset("raw", layout)
        else:
            block, endless = (2, 48, 96, 96), h5py.h5s.UNLIMITED
            for number in range(2):
                desk.write(f"part{number}.h5", raw=raw[:, 48 * number :][:, :48])
            space = h5py.h5s.create_simple(raw.shape, (2, endless, 96, 96))
            space.select_hyperslab((0, 0, 0, 0), (1, endless, 1, 1), (1, 48, 1, 1), block)
            properties = h5py.h5p.create(h5py.h5p.DATASET_CREATE)
            properties.set_virtual(space, b"part%b.h5", b"raw", h5py.h5s.create_simple(block))
            h5py.h5d.create(file.id, b"raw", h5py.h5t.NATIVE_FLOAT, space, dcpl=properties)
            return desk / "part1.h5"
    return desk / "values.h5"


def predict_while(desk, change):
    desk.labelled("a.h5")
    desk.train()
    words = ("predict", "run/model.h5", "big.h5", "a.h5", "-o", "out", *SMALL_TILES)
    return meddle(desk, words, lambda _: any(desk.folder.glob("out/*")), change)


@pytest.mark.parametrize(
    ("how", "change", "cause"),
    [
        ("own", cut, "was truncated"),
        ("own", overwrite_and_backdate, "changed"),
        ("own", replace, "changed"),
        ("link", cut, "was truncated"),
        ("virtual", cut, "was truncated"),
        ("virtual", os.unlink, "was removed"),
        ("pattern", cut, "was truncated"),
        ("raw file", cut, "was truncated"),
    ],
)
def test_predict_fails_that_file_alone_and_leaves_nothing_of_it(desk, how, change, cause):
    holder = write_volume(desk, how)
    status, messages = predict_while(desk, lambda: change(holder))
    assert status == 2
    assert f"{holder.name}: it {cause} while it was being read" in messages
    assert os.listdir(desk / "out") == ["a_predictions.h5"]


def test_new_permissions_and_hard_links_are_no_change(desk):
    holder = write_volume(desk, "own")
    status, messages = predict_while(desk, lambda: share(holder))
    assert status == 0, messages


@pytest.mark.parametrize("name", ["label", "mask"])
def test_evaluate_watches_the_files_beside(desk, name):
    desk.labelled("a.h5")
    desk.train()
    desk.write("big_label.h5", label=desk.labelled("big.h5", SHAPE)["label"])
    desk.write("big_mask.h5", mask=np.ones(SHAPE))
    beside = ("--set", "data.target={stem}_label.h5", "--set", "data.mask={stem}_mask.h5")
    words = ("evaluate", "run/model.h5", "big.h5", "--csv", "scores.csv", *beside, *SMALL_TILES)
    status, messages = meddle(desk, words, has_read(8 << 20), lambda: cut(desk / f"big_{name}.h5"))
    assert status == 2
    assert f"big_{name}.h5: it was truncated" in messages
    assert not (desk / "scores.csv").exists()


# Only the first few files stay open. The others are opened again for each patch.
@pytest.mark.parametrize(("number", "change"), [(0, cut), (5, replace), (5, overwrite_and_backdate)])
def test_training_from_streamed_files_stops(desk, number, change):
    for i in range(6):
        desk.labelled(f"set/{i}.h5", (80, 80, 80))
    config = desk.config({"train": "set"}, train={"steps": 100_000, "patch": 8})
    words = ("train", config, "-o", "run", "--memory", "32M", "--threads", "1")
    status, messages = meddle(
        desk, words, lambda _: (desk / "run/metrics.csv").exists(), lambda: change(desk / f"set/{number}.h5")
    )
    assert "streamed" in messages
    assert status == 2
    assert f"{number}.h5: it " in messages
    assert not (desk / "run/model.h5").exists()
