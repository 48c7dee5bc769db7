"""The same anatomy gives the same result however it is stored, and a prediction overlays its scan.

nibabel turns the scans, and says where their voxels lie.
"""

import itertools
import re
from pathlib import Path

import h5py
import nibabel
import numpy as np
import pytest
from nibabel.orientations import axcodes2ornt, ornt_transform

SIDES = ("RL", "AP", "SI")
CODES = ["".join(code) for order in itertools.permutations(SIDES) for code in itertools.product(*order)]
SPACING = (1.0, 1.5, 2.5)
LABELS = {"train": "a.nii.gz", "target": "{stem}_label.nii.gz"}
ONE_SIDED = {"weights": "direction"}
IN_RAS = ("--set", "data.orientation=RAS")


def scan(desk, shape=(11, 9, 7), spacing=SPACING, angles=(0, 0, 0)):
    affine = np.eye(4)
    affine[:3, :3] = nibabel.eulerangles.euler2mat(*np.radians(angles)) * spacing
    affine[:3, 3] = (-20, 31, 7.5)
    return nibabel.Nifti1Image(desk.random.normal(100, 30, shape).astype("f4"), affine)


def stored_as(image, code):
    return image.as_reoriented(ornt_transform(nibabel.io_orientation(image.affine), axcodes2ornt(code)))


def values(image):
    return np.asarray(image.dataobj)


def save_case(desk, stem, image, code="RAS"):
    """A voxel's label tells which of its neighbours is brighter, so a model must know left from right."""
    raw = values(image)
    label = sum(np.roll(raw, 1, axis) > np.roll(raw, -1, axis) for axis in range(3)).astype("u1")
    stored_as(image, code).to_filename(desk / f"{stem}.nii.gz")
    stored_as(nibabel.Nifti1Image(label, image.affine), code).to_filename(desk / f"{stem}_label.nii.gz")
    return label


def train_on_scan(desk):
    save_case(desk, "a", scan(desk), "PIL")
    desk.train(data=LABELS, model=ONE_SIDED, train={"steps": 30, "learning_rate": 0.05})


def predict(desk, name, *options, model="run/model.h5"):
    """The probabilities in RAS, and the warnings."""
    done = desk.run("predict", model, name, "-o", "out", "--overwrite", "--probabilities", *options)
    image = nibabel.load(desk / done.stdout.split()[-1])
    return values(nibabel.as_closest_canonical(image)), done.stderr


def as_array(desk, name, image, **more):
    """What a user's own conversion makes of a scan, in the order in which that is stored."""
    desk.write(name, raw=values(image).T, **more)
    with h5py.File(desk / name, "a") as file:
        file["raw"].attrs["element_size_um"] = np.array(image.header.get_zooms()[2::-1], "f8") * 1000


@pytest.mark.parametrize("angles", [(0, 0, 0), (21, -13, 17)], ids=["straight", "oblique"])
@pytest.mark.parametrize("resamples", [False, True], ids=["gcn", "resampled multigrid"])
def test_all_48_orientations_give_one_prediction_which_overlays(desk, angles, resamples):
    if resamples:
        save_case(desk, "a", scan(desk, (16, 12, 8)), "PIL")
        model = {"architecture": "multigrid", "channels": [4, 6], "depth": 1}
        desk.run("train", desk.default_config(LABELS, model, {"precision": "fp32"}), "-o", "run")
    else:
        train_on_scan(desk)
    image = scan(desk, (13, 9, 7), (1.4, 1.1, 2.5) if resamples else SPACING, angles)
    (desk / "scans").mkdir()
    for code in CODES:
        stored_as(image, code).to_filename(desk / f"scans/{code}.nii.gz")
    done = desk.run("predict", "run/model.h5", "scans", "-o", "out", "--probabilities", "--tile", "4,6,8")
    assert "warning" not in done.stderr and ("resampling 48" in done.stderr) == resamples

    # An array in RAS order takes none of the paths that turn a scan.
    as_array(desk, "plain.h5", image)
    expected = desk.predict("plain.h5", *IN_RAS).T
    for code in CODES:
        given = nibabel.load(desk / f"scans/{code}.nii.gz")
        labels, chances = (
            nibabel.load(desk / f"out/{code}_{kind}.nii.gz") for kind in ("predictions", "probabilities")
        )
        assert labels.shape == given.shape and labels.get_data_dtype() == "u1"
        np.testing.assert_array_equal(labels.affine, given.affine)
        np.testing.assert_array_equal(chances.affine, given.affine)
        np.testing.assert_array_equal(values(labels), values(chances).argmax(-1))
        np.testing.assert_allclose(values(stored_as(chances, "RAS")), expected, atol=1e-4, err_msg=code)

    unturned, _ = predict(desk, "scans/LAS.nii.gz", "--set", "data.orientation=stored")
    assert np.abs(unturned - expected).max() > 1e-2


def test_training_scores_and_reports_do_not_depend_on_the_orientation(desk):
    image = scan(desk)
    found = []
    for code in ("RAS", "LPS", "ILA"):
        save_case(desk, "a", image, code)
        desk.train(code, data=LABELS, model=ONE_SIDED, train={"patch": [4, 4, 4]})
        scores = desk.json("evaluate", "RAS/model.h5", "a.nii.gz", "--report", f"{code}.html")
        pictures = re.findall(r"base64,[^\"]+", (desk / f"{code}.html").read_text())
        found.append((desk.read(f"{code}/model.h5", "layers/0/weight"), scores, pictures))
    assert found[0][2] and "z up" in (desk / "LPS.html").read_text()
    for weights, scores, pictures in found[1:]:
        np.testing.assert_allclose(weights, found[0][0], atol=1e-5)
        assert (scores["confusion"], scores["mean_hd95"]) == (
            found[0][1]["confusion"],
            found[0][1]["mean_hd95"],
        )
        assert pictures == found[0][2]


@pytest.mark.parametrize("converted", ["RAS", "LPS", "ASL"])
def test_a_model_of_arrays_is_told_how_they_lay(desk, converted):
    image = scan(desk)
    array = stored_as(image, converted)
    as_array(desk, "a.h5", array, label=(values(array).T > 100).astype("u1"))
    desk.train(model=ONE_SIDED)
    expected = values(stored_as(nibabel.Nifti1Image(desk.predict("a.h5").T, array.affine), "RAS"))
    stored_as(image, "PSL").to_filename(desk / "b.nii.gz")
    image.to_filename(desk / "ras.nii.gz")
    for name in ("b.nii.gz", "ras.nii.gz"):
        message = desk.refusal("predict", "run/model.h5", "a.h5", name, "-o", "x")
        assert name in message and "--set data.orientation=RAS" in message
    guessed, _ = predict(desk, "b.nii.gz", *IN_RAS)
    assert np.allclose(guessed, expected, atol=1e-5) == (converted == "RAS")
    told = ("--set", f"data.orientation={converted}")
    found, notes = predict(desk, "b.nii.gz", *told)
    assert "warning" not in notes
    np.testing.assert_allclose(found, expected, atol=1e-5)
    np.testing.assert_array_equal(desk.predict("a.h5", *told), desk.predict("a.h5"))


def test_a_model_of_scans_is_told_how_an_array_lies(desk):
    train_on_scan(desk)
    expected, _ = predict(desk, "a.nii.gz")
    array = nibabel.load(desk / "a.nii.gz")
    as_array(desk, "b.h5", array, label=values(nibabel.load(desk / "a_label.nii.gz")).T)
    for words in (("predict", "-o", "x"), ("evaluate", "--set", "data.target=label")):
        assert "--set data.orientation=" in desk.refusal(*words, "run/model.h5", "b.h5")
    found = desk.predict("b.h5", "--set", "data.orientation=PIL")
    np.testing.assert_allclose(
        values(stored_as(nibabel.Nifti1Image(found.T, array.affine), "RAS")), expected, atol=1e-5
    )
    assert "R or L" in desk.refusal(
        "predict", "run/model.h5", "b.h5", "-o", "x", "--set", "data.orientation=RLS"
    )


@pytest.mark.parametrize("has_affine", [True, False])
def test_a_model_of_the_first_release_predicts_on_the_scans_that_were_converted_for_it(desk, has_affine):
    """The converter saved nibabel's closest canonical array. These are the changelog's steps."""
    model = Path(__file__).parent / "format1/multigrid_classify.h5"
    channels = desk.read(model, "channels")[0]
    image = stored_as(scan(desk, (11, 9, 7, channels)), "SLP")
    options = [*IN_RAS]
    if not has_affine:
        image = nibabel.Nifti1Image(values(image), None)
        options += ["--set", 'data.direction=["ascending", "ascending", "descending"]']
    image.to_filename(desk / "b.nii.gz")
    as_array(desk, "b.h5", nibabel.as_closest_canonical(nibabel.load(desk / "b.nii.gz")))
    desk.run("predict", model, "b.h5", "-o", "out")
    found, _ = predict(desk, "b.nii.gz", *options, model=model)
    np.testing.assert_allclose(found, desk.read("out/b_predictions.h5", "predictions").T, atol=1e-5)


def test_training_refuses_files_of_which_only_some_state_their_orientation(desk):
    save_case(desk, "a", scan(desk))
    for end in ("", "_label"):
        bare = nibabel.Nifti1Image(values(nibabel.load(desk / f"a{end}.nii.gz")), None)
        bare.to_filename(desk / f"b{end}.nii.gz")
    config = desk.config(LABELS | {"train": ["a.nii.gz", "b.nii.gz"]})
    assert "b.nii.gz does not" in desk.refusal("train", config, "-o", "run")
    desk.run("train", config, "-o", "told", *IN_RAS)


def test_an_ensemble_of_a_model_of_scans_and_one_of_arrays_is_told_how_those_lay(desk):
    image = scan(desk)
    as_array(desk, "a.h5", image, label=save_case(desk, "a", image).T)
    desk.train(data=LABELS)
    desk.train("arrays")
    words = ("predict", "run/model.h5", "a.nii.gz", "-o", "out", "--ensemble", "arrays/model.h5")
    assert "orientation" in desk.refusal(*words)
    assert "orientation" in desk.refusal(*words, "--set", "data.orientation=LPS")
    desk.run(*words, *IN_RAS)


def test_a_slice_is_a_picture_however_it_cuts_the_body(desk):
    train_on_scan(desk)
    sagittal = scan(desk, (1, 9, 7))
    as_array(desk, "flat.h5", nibabel.Nifti1Image(values(sagittal)[0][..., None], np.diag([1.5, 2.5, 1, 1])))
    expected = desk.predict("flat.h5", *IN_RAS).T[None, :, :, 0]
    for code in ("RAS", "PIL", "SRA"):
        stored_as(sagittal, code).to_filename(desk / "b.nii.gz")
        np.testing.assert_allclose(predict(desk, "b.nii.gz")[0], expected, atol=1e-5)


def test_a_model_of_one_input_takes_a_fourth_axis_for_time(desk):
    train_on_scan(desk)
    film = stored_as(scan(desk, (6, 5, 4, 3)), "SPL")
    film.to_filename(desk / "film.nii.gz")
    film.slicer[..., 2].to_filename(desk / "last.nii.gz")
    desk.run("predict", "run/model.h5", "film.nii.gz", "last.nii.gz", "-o", "out")
    whole, last = (values(nibabel.load(desk / f"out/{name}_predictions.nii.gz")) for name in ("film", "last"))
    assert whole.shape == film.shape and len(np.unique(last)) > 1
    np.testing.assert_array_equal(whole[..., 2], last)


def test_another_format_keeps_the_grid_and_the_affine(desk):
    train_on_scan(desk)
    image = stored_as(scan(desk, angles=(10, 20, 5)), "IRP")
    image.to_filename(desk / "b.nii.gz")
    for name in ("NIfTI", "hdf5", "nrrd"):
        desk.run("predict", "run/model.h5", "b.nii.gz", "-o", "out", "--format", name)
    with h5py.File(desk / "out/b_predictions.h5") as file:
        labels = file["labels"]
        np.testing.assert_array_equal(labels[()].T, values(nibabel.load(desk / "out/b_predictions.nii.gz")))
        np.testing.assert_allclose(labels.attrs["xyz_to_ras_mm"].reshape(3, 4), image.affine[:3], atol=1e-5)
        np.testing.assert_allclose(labels.attrs["element_size_um"], [1500, 1000, 2500], rtol=1e-5)
        assert "input" not in file.attrs
    shown = desk.json("inspect", "out/b_predictions.nrrd")
    assert (shown["orientation"], shown["shape"]) == ("IRP", [1, 9, 11, 7])
    np.testing.assert_allclose(shown["affine_mm"], image.affine[:3], atol=1e-5)
    np.testing.assert_allclose(shown["spacing"], [1500, 1000, 2500], rtol=1e-5)


def test_a_model_of_arrays_sees_a_picture_as_those_lay(desk):
    desk.labelled("a.h5", shape=(6, 1, 7))
    desk.train(model={"weights": "direction"})
    assert np.array_equal(desk.predict("a.h5", "--set", "data.orientation=LPS"), desk.predict("a.h5"))
