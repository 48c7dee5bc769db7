import csv
import json
import resource
import signal
import time

import h5py
import numpy as np
import pytest

PREDICT = ("predict", "run/model.h5")


@pytest.fixture
def batch(desk):
    """A trained model, and the folder "set" with three files of different shapes."""
    desk.labelled("a.h5")
    desk.train()
    for number in range(3):
        desk.labelled(f"set/{number}.h5", (4 + number, 6, 9))
    return desk


def outputs(desk, folder="out"):
    return sorted(
        str(path.relative_to(desk / folder)) for path in (desk / folder).rglob("*") if path.is_file()
    )


def test_bad_files_are_reported_and_the_rest_go_on(batch):
    (batch / "set/0 cut.h5").write_bytes((batch / "a.h5").read_bytes()[:3000])
    (batch / "set/0 dangling.h5").symlink_to("gone.h5")
    (batch / "set/0 loop.h5").symlink_to("0 loop.h5")
    batch.labelled("set/1 channels.h5", raw=np.zeros((3, 5, 6, 7)))
    with h5py.File(batch / "set/1 damaged.h5", "w") as file:
        raw = file.create_dataset(
            "raw", data=np.ones((3, 2, 5, 6, 7)), chunks=(1, 2, 5, 6, 7), compression="gzip"
        )
        raw.dims[0].label = "t"
        raw.id.write_direct_chunk((2, 0, 0, 0, 0), b"not gzip")
        file["label"] = np.zeros((5, 6, 7))
    for words in (("evaluate", "run/model.h5", "set"), (*PREDICT, "set/*.h5", "-o", "out")):
        result = batch.run(*words, "--json", status=2)
        assert "5 of 8 files failed" in result.stderr
        report = json.loads(result.stdout)
        assert [entry["file"] for entry in report["files"]] == ["set/0.h5", "set/1.h5", "set/2.h5"]
        assert all(entry["file"] in entry["error"] for entry in report["failed"])
    assert outputs(batch) == [f"{number}_predictions.h5" for number in range(3)]


def test_a_missing_file_fails_alone_but_an_empty_glob_is_refused(batch):
    assert "no file matches none/*.h5" in batch.refusal(*PREDICT, "none/*.h5", "a.h5", "-o", "out")
    message = batch.run(*PREDICT, "gone.h5", "a.h5", "-o", "out", status=2).stderr
    assert "gone.h5: it cannot be opened: No such file" in message
    assert outputs(batch) == ["a_predictions.h5"]


def test_a_file_in_a_batch_is_predicted_as_it_is_alone(batch):
    before = batch.contents()
    batch.run(*PREDICT, "set", "-o", "all")
    assert before.items() <= batch.contents().items()
    for number in range(3):
        together = batch.read(f"all/{number}_predictions.h5", "predictions")
        np.testing.assert_allclose(together, batch.predict(f"set/{number}.h5"), atol=1e-6)


def test_an_unseen_label_fails_only_its_file_and_says_what_to_do(batch):
    batch.labelled("set/1.h5", labels=(0, 1, 9))
    result = batch.run("evaluate", "run/model.h5", "set", status=2)
    assert all(word in result.stderr for word in ("set/1.h5:/label", "label 9", "data.ignore_label"))
    assert "set/2.h5" in result.stdout
    batch.run("evaluate", "run/model.h5", "set", "--set", "data.ignore_label=9")


def test_inputs_with_one_stem_do_not_collide(batch):
    names = {
        "mon/scan.h5": "mon/scan.h5_predictions.h5",
        "mon/scan.nc": "mon/scan.nc_predictions.h5",
        "tue/late/scan.h5": "tue/late/scan_predictions.h5",
        "tue/other.h5": "other_predictions.h5",
    }
    for depth, name in enumerate(names, 1):
        batch.labelled(name, (depth, 6, 7))
    batch.run(*PREDICT, *names, "./tue/other.h5", "-o", "out")
    assert outputs(batch) == sorted(names.values())
    assert [len(batch.read(f"out/{name}", "labels")) for name in names.values()] == [1, 2, 3, 4]


def test_an_input_is_never_overwritten(batch):
    batch.labelled("a_predictions.h5", mask=np.ones((5, 6, 7)))
    words = (*PREDICT, "a.h5", "-o", ".", "--overwrite")
    assert "a_predictions.h5" in batch.refusal(*words, "a_predictions.h5")
    assert "a_predictions.h5" in batch.refusal(*words, "--set", "data.mask={stem}_predictions.h5:/mask")


def test_the_model_is_never_overwritten(batch):
    (batch / "run/model.h5").rename(batch / "a_predictions.h5")
    assert "also needs" in batch.refusal("predict", "a_predictions.h5", "a.h5", "-o", ".", "--overwrite")


@pytest.mark.parametrize("name", ["a.h5", "run/model.h5"])
def test_the_csv_never_replaces_an_input(batch, name):
    assert name in batch.refusal("evaluate", "run/model.h5", "a.h5", "--csv", name, "--overwrite")


def test_folders_and_globs_leave_out_the_programs_own_files(batch):
    batch.run(*PREDICT, "set", "-o", "set")
    (batch / "set/0_predictions.h5").rename(batch / "set/renamed.h5")
    (batch / "set/model.h5").write_bytes((batch / "run/model.h5").read_bytes())
    for files in ("set", "set/*"):
        assert len(batch.json("evaluate", "run/model.h5", files)["files"]) == 3
    batch.run(*PREDICT, "a.h5", "-o", "out")
    for files in ("out", "out/*.h5"):
        assert "has only predictions or models" in batch.refusal("evaluate", "run/model.h5", files)


def test_files_beside_are_no_inputs_when_a_shell_lists_them(batch):
    batch.write("a_truth.h5", label=batch.read("a.h5", "label"))
    words = ("evaluate", "run/model.h5", "a_truth.h5", "a.h5", "--set", "data.target={stem}_truth.h5")
    assert [entry["file"] for entry in batch.json(*words)["files"]] == ["a.h5"]


def test_skip_existing_skips_only_this_models_outputs_of_this_input(batch):
    words = (*PREDICT, "set", "-o", "out", "--skip-existing")

    def skipped(*more):
        return [entry["skipped"] for entry in batch.json(*words, *more)["files"]]

    batch.run(*PREDICT, "set/1.h5", "-o", "out")
    assert "--skip-existing" in batch.refusal(*words[:-1])
    assert skipped() == [False, True, False]
    assert skipped("--tile", "2,3,4", "--threads", "1") == [True, True, True]

    with h5py.File(batch / "set/0.h5", "r+") as file:
        file["raw"][1, 2, 3, 4] += 1
    (batch / "out/2_predictions.h5").write_bytes(b"not HDF5")
    message = batch.refusal(*words)
    assert "0_predictions.h5 exists, but it was made from other data" in message
    assert "2_predictions.h5 exists, but it cannot be read" in message
    assert "cannot be opened" in batch.refusal(*words, "--overwrite")
    (batch / "out/2_predictions.h5").write_bytes(b"")
    assert skipped("--overwrite") == [False, True, False]

    for option in (
        ["--labels-only"],
        ["--dtype", "uint8"],
        ["--flip", "x"],
        ["--set", "model.boundary=periodic"],
    ):
        assert "other options" in batch.refusal(*words, *option)
    with h5py.File(batch / "run/model.h5", "r+") as model:
        model["layers/0/bias"][0] += 1
    assert "another model" in batch.refusal(*words)


def test_several_processes_share_a_model_and_inputs(batch):
    processes = [batch.start(*PREDICT, "set", "-o", f"out{number}", "--threads", 1) for number in range(4)]
    for process in processes:
        message = process.communicate(timeout=300)[1]
        assert process.returncode == 0, message
    assert len({(batch / f"out{number}/2_predictions.h5").read_bytes() for number in range(4)}) == 1


@pytest.mark.parametrize("number", [signal.SIGKILL, signal.SIGTERM])
def test_a_stopped_batch_leaves_nothing_half_written_and_can_go_on(batch, number):
    batch.labelled("set/3.h5", (40, 60, 60))
    words = (*PREDICT, "set", "-o", "out", "--skip-existing")
    # Tiles of one voxel make the last file slow enough to be caught.
    process = batch.start(*words, "--tile", "1,1,1")
    while process.poll() is None and not (batch / "out/.3_predictions.h5.partial").exists():
        time.sleep(0.002)
    process.send_signal(number)
    process.communicate(timeout=300)
    assert process.returncode == (-number if number == signal.SIGKILL else 128 + number)
    assert not (batch / "out/3_predictions.h5").exists()
    assert number == signal.SIGKILL or not list(batch.folder.glob("out/.*"))
    batch.run(*words)
    assert outputs(batch) == [f"{index}_predictions.h5" for index in range(4)]


def test_a_full_disk_ends_the_batch_with_only_whole_outputs(batch):
    batch.labelled("set/3.h5", (30, 40, 40))

    def small_disk():
        signal.signal(signal.SIGXFSZ, signal.SIG_IGN)
        resource.setrlimit(resource.RLIMIT_FSIZE, (100_000, 100_000))

    message = batch.run(*PREDICT, "set", "-o", "out", status=1, preexec_fn=small_disk).stderr
    assert "cannot write out/3_predictions.h5" in message
    assert set(outputs(batch)) <= {f"{number}_predictions.h5" for number in range(3)}
    for name in outputs(batch):
        np.testing.assert_allclose(batch.read(f"out/{name}", "predictions").sum(0), 1, atol=1e-6)


def test_disk_space_is_checked_first(desk):
    desk.write("a.h5", raw=np.ones((3, 4, 5)), label=np.ones((2000, 3, 4, 5)))
    desk.train(data={"task": "regress", "axes": "czyx"})
    with h5py.File(desk / "large.h5", "w") as file:
        file.create_dataset("raw", (10**4,) * 3, "u1", chunks=(64, 64, 64))
    assert "make room" in desk.refusal(*PREDICT, "large.h5", "-o", "out")


def test_the_csv_has_each_files_figures_and_keeps_names_as_text(batch):
    names = ["=1+1.h5", 'é, "b"\nc.h5', "a.h5"]
    for name in names[:2]:
        batch.labelled(name)
    words = ("evaluate", "run/model.h5", *names, "--csv", "tables/scores.csv")
    report = batch.json(*words)
    with (batch / "tables/scores.csv").open(newline="", encoding="utf-8") as table:
        rows = list(csv.DictReader(table))
    assert [row["file"] for row in rows] == ["'=1+1.h5", *names[1:]]
    for row, entry in zip(rows, report["files"], strict=True):
        assert float(row["mean_dice"]) == pytest.approx(entry["mean_dice"])
        assert float(row["dice_2"]) == pytest.approx(entry["classes"][2]["dice"])
    assert "--overwrite" in batch.refusal(*words)
