"""What `predict` writes in a format whose files hold one image, and when it replaces or skips that."""

import gzip
import os
import resource
import shutil

import nibabel
import numpy as np
import pytest
import test_mpi

# Permuted and mirrored, so that chunks are transposed on their way out.
AFFINE = np.array([[0, 0, -2.0, 5], [1, 0, 0, -3], [0, -1.5, 0, 8], [0, 0, 0, 1]])
DATA = {"train": "a.nii.gz", "target": "{stem}_label.nii.gz"}
PREDICT = ("predict", "run/model.h5", "a.nii.gz", "-o", "out")
LEARNS = {"steps": 60, "learning_rate": 0.05}


def save(desk, name, array, affine=AFFINE):
    (desk / name).parent.mkdir(exist_ok=True)
    nibabel.Nifti1Image(array, affine, dtype=array.dtype).to_filename(desk / name)


def load(desk, name):
    return np.asarray(nibabel.load(desk / name).dataobj)


def case(desk, labels=(0, 1, 2), shape=(9, 8, 7)):
    index = desk.random.integers(len(labels), size=shape)
    save(desk, "a.nii.gz", (index * 100 + desk.random.integers(9, size=shape)).astype("i2"))
    save(desk, "a_label.nii.gz", np.array(labels, "i4")[index])
    return np.array(labels)[index]


@pytest.mark.parametrize(
    ("labels", "dtype", "outside"),
    [((0, 255), "u1", 0), ((3, 256), "u2", 0), ((-1, 0), "i2", -1), ((0, 70000), "i4", 0)],
)
def test_labels_are_the_true_values_in_the_smallest_type(desk, labels, dtype, outside):
    truth = case(desk, labels)
    mask = np.ones(truth.shape, "u1")
    mask[:2] = 0
    save(desk, "a_mask.nii.gz", mask)
    desk.train(data=DATA | {"mask": "{stem}_mask.nii.gz", "background": labels[0]}, train=LEARNS)
    assert desk.run(*PREDICT).stdout == "out/a_predictions.nii.gz\n"
    found = load(desk, "out/a_predictions.nii.gz")
    assert found.dtype == dtype
    np.testing.assert_array_equal(found, np.where(mask, truth, outside))


@pytest.mark.parametrize("task", ["regress", "bce"])
def test_values_and_overlapping_labels_are_those_of_hdf5(desk, task):
    truth = case(desk)
    if task == "bce":
        save(desk, "a_label.nii.gz", np.stack([truth > 0, truth > 1], -1).astype("u1"))
        desk.train(data=DATA, train={"loss": "bce"} | LEARNS)
    else:
        desk.train(data=DATA | {"task": "regress"})
        assert "regresses" in desk.refusal(*PREDICT, "--probabilities")
    desk.run(*PREDICT)
    desk.run(*PREDICT, "--format", "h5")
    found = load(desk, "out/a_predictions.nii.gz")
    expected = desk.read("out/a_predictions.h5", "labels" if task == "bce" else "predictions").T.squeeze()
    assert found.dtype == expected.dtype
    np.testing.assert_array_equal(found, expected)


def test_clean_up_and_ensembles_give_what_they_do_in_hdf5(desk):
    case(desk)
    desk.train(data=DATA, train=LEARNS)
    desk.train("other", data=DATA, train=LEARNS | {"seed": 1})
    options = ("--ensemble", "other/model.h5", "--flip", "x", "--tile", "4,4,4")
    options += ("--set", "predict.clean_up={ classes = 0.5 }")
    desk.run(*PREDICT, *options, "--probabilities")
    desk.run(*PREDICT, *options, "--format", "hdf5")
    labels, chances = (load(desk, f"out/a_{kind}.nii.gz") for kind in ("predictions", "probabilities"))
    assert (labels != chances.argmax(-1)).any()
    np.testing.assert_array_equal(labels, desk.read("out/a_predictions.h5", "labels").T)
    np.testing.assert_array_equal(chances, desk.read("out/a_predictions.h5", "predictions").T)


def test_outputs_are_named_after_the_case_in_its_own_format(desk):
    case(desk)
    desk.train(data=DATA)
    raw = load(desk, "a.nii.gz")
    for name in ("x.1_0000.nii.gz", "plain.nii", "film_0000.nii", "film_0001.nii", "converted.nii"):
        save(desk, f"in/{name}", raw)
    desk.write("in/converted.h5", raw=raw)
    words = ("predict", "run/model.h5", "in", "-o", "in", "--probabilities", "--skip-existing")
    words += ("--set=data.orientation=RAS",)
    first = desk.json(*words)["files"]
    assert [file["output"] for file in first] == [
        "in/converted_predictions.h5",
        "in/film_0000_predictions.nii",
        "in/film_0001_predictions.nii",
        "in/plain_predictions.nii",
        "in/x.1_predictions.nii.gz",
    ]
    assert "probabilities" not in first[0] and first[-1]["probabilities"] == "in/x.1_probabilities.nii.gz"
    assert desk.json(*words)["files"] == [file | {"skipped": True} for file in first]


def test_only_what_this_model_made_of_this_scan_is_skipped(desk):
    case(desk)
    desk.train(data=DATA)

    def is_skipped(*options):
        return desk.json(*PREDICT, "--skip-existing", *options)["files"][0]["skipped"]

    assert [is_skipped(), is_skipped()] == [False, True]
    assert "already exists" in desk.refusal(*PREDICT, "--probabilities")
    assert [is_skipped("--probabilities"), is_skipped("--probabilities")] == [False, True]
    assert "other options" in desk.refusal(*PREDICT, "--skip-existing", "--flip", "z")
    save(desk, "a.nii.gz", load(desk, "a.nii.gz"), AFFINE + np.eye(4, k=3))
    assert "other data" in desk.refusal(*PREDICT, "--skip-existing")
    assert not is_skipped("--overwrite")
    assert nibabel.load(desk / "out/a_predictions.nii.gz").affine[0, 3] == 6


def test_overwrite_spares_a_file_or_folder_of_the_users_own(desk):
    case(desk)
    desk.train(data=DATA)
    (desk / "out/a_predictions.nii").mkdir(parents=True)
    (desk / "out/a_predictions.nii/notes.txt").write_text("mine")
    shutil.copy(desk / "a_label.nii.gz", desk / "out/a_predictions.nii.gz")
    assert "did not write it" in desk.refusal(*PREDICT, "--overwrite")
    assert "did not write it" in desk.refusal(*PREDICT, "--overwrite", "--format", "nii")


def test_options_that_contradict_are_refused(desk):
    case(desk)
    desk.train(data=DATA)
    assert "hdf5, " in desk.refusal(*PREDICT, "--format", "dicom")
    assert "--probabilities" in desk.refusal(*PREDICT, "--dtype", "uint8")
    assert "either" in desk.refusal(*PREDICT, "--labels-only", "--probabilities")


@pytest.mark.skipif("ANISOGRID_SANITIZED" in os.environ, reason="ASan reserves terabytes")
def test_a_scan_and_its_prediction_may_each_be_larger_than_the_memory(desk):
    case(desk)
    desk.train(data=DATA, model={"channels": [2]})
    raw = np.tile(load(desk, "a.nii.gz"), (18, 20, 22)).astype("f8")  # 30 MB, and 46 MB of probabilities
    save(desk, "a.nii.gz", raw)
    words = ("--probabilities", "--format", "nii", "--threads", 1)
    desk.run(*PREDICT, *words)
    limit = {"preexec_fn": lambda: resource.setrlimit(resource.RLIMIT_DATA, (60 << 20,) * 2)}
    desk.run(*PREDICT[:-1], "tight", *words, "--memory", "24M", **limit)
    assert sorted(os.listdir(desk / "tight")) == ["a_predictions.nii", "a_probabilities.nii"]
    tight, roomy = (load(desk, f"{folder}/a_probabilities.nii") for folder in ("tight", "out"))
    assert np.abs(tight - roomy).max() < 1e-5


@test_mpi.pytestmark
def test_ranks_share_the_tiles_of_one_image(desk):
    case(desk)
    desk.train(data=DATA, train=LEARNS)
    words = ("--probabilities", "--tile", "4,4,4")
    desk.run(*PREDICT, *words)
    test_mpi.finish(test_mpi.start(desk, 2, *PREDICT[:-1], "shared", *words))
    for name in ("a_predictions.nii.gz", "a_probabilities.nii.gz"):
        np.testing.assert_array_equal(load(desk, f"shared/{name}"), load(desk, f"out/{name}"))


def test_training_that_streams_compressed_scans_learns_what_it_would_from_memory(desk):
    index = desk.random.integers(2, size=(100, 100, 100))
    for stem in "abc":
        save(desk, f"{stem}.nii", index + desk.random.normal(size=index.shape))
        save(desk, f"{stem}_label.nii.gz", index.astype("u1"))
        (desk / f"{stem}.nii.gz").write_bytes(gzip.compress((desk / f"{stem}.nii").read_bytes(), 0))
    config = desk.config(DATA | {"train": "?.nii.gz"}, train={"patch": [8, 8, 8], "steps": 12})
    for run, memory in (("held", "1G"), ("streamed", "20M")):
        notes = desk.run("train", config, "-o", run, "--memory", memory, "--threads", 1).stderr
        assert ("streamed from their files" in notes) == (run == "streamed")
    held, streamed = (desk.read(f"{run}/model.h5", "layers/0/weight") for run in ("held", "streamed"))
    np.testing.assert_array_equal(streamed, held)
