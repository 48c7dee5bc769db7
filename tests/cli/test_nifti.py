import gzip

import nibabel as nib
import numpy as np
import pytest
from scan_checks import OBLIQUE, assert_every_cut_is_refused, assert_read_as, noise, predict_file, train_probe


def save(desk, name, values, affine=OBLIQUE, kind=nib.Nifti1Image):
    kind(values.T, affine, dtype=values.dtype).to_filename(desk / name)
    return name


def patch(desk, name, **fields):
    """Changes a header without nibabel's repairs."""
    whole = (desk / name).read_bytes()
    header = np.frombuffer(whole[:348], nib.nifti1.header_dtype).copy()
    for field, value in fields.items():
        header[field] = value
    (desk / name).write_bytes(header.tobytes() + whole[348:])


@pytest.mark.parametrize(
    ("kind", "name"),
    [
        (nib.Nifti1Image, "s.nii"),
        (nib.Nifti1Image, "s.nii.gz"),
        (nib.Nifti2Image, "s.nii.gz"),
        (nib.Nifti1Pair, "s.hdr"),
        (nib.Nifti2Pair, "s.hdr"),
    ],
)
@pytest.mark.parametrize("order", "<>")
def test_each_kind_of_file_is_read_and_predicted_alike(desk, kind, name, order):
    values = noise(desk, 4, 5, 6)
    image = kind(values.T, OBLIQUE, kind.header_class(endianness=order), dtype="i2")
    image.set_qform(OBLIQUE, "scanner")
    image.set_sform(OBLIQUE @ np.diag([1.1, 1, 1, 1]), "mni")
    image.header["descrip"] = "Doe, Jane"
    image.header.extensions.append(nib.nifti1.Nifti1Extension("comment", b"Doe, Jane"))
    image.to_filename(desk / name)
    assert_read_as(desk, name, values, image.get_sform())
    path = predict_file(desk, name)
    output = nib.load(path)
    assert (path.name, type(output)) == (name.replace("s.", "s_predictions."), kind)
    for form in ("get_qform", "get_sform"):
        np.testing.assert_equal(getattr(output, form)(coded=True), getattr(image, form)(coded=True))
    assert b"Doe" not in output.header.binaryblock
    assert not output.header.extensions
    assert desk.json("predict", "run/model.h5", name, "-o", "out", "--skip-existing")["files"][0]["skipped"]


def test_every_number_type(desk):
    for dtype in ["i1", "u1", "u2", "i4", "u4", "i8", "u8", "f4", "f8"]:
        values = noise(desk, 2, 3, 4, dtype=dtype)
        values.flat[0] = np.iinfo(dtype).min or np.iinfo(dtype).max if dtype[0] != "f" else -0.25
        found = desk.json("inspect", save(desk, "s.nii", values))
        assert (found["min"], found["max"]) == (float(values.min()), float(values.max()))


def test_nan_stays_missing(desk):
    values = noise(desk, 4, 5, 6, dtype="f4")
    values[1, 2, 3] = np.nan
    assert assert_read_as(desk, save(desk, "s.nii.gz", values), values, OBLIQUE)["missing"] == 1


@pytest.mark.parametrize(("slope", "scale", "offset"), [(0.5, 0.5, -1024), (0, 1, 0), (np.nan, 1, 0)])
def test_a_slope_of_0_means_none(desk, slope, scale, offset):
    values = noise(desk, 4, 5, 6)
    patch(desk, save(desk, "s.nii", values), scl_slope=slope, scl_inter=-1024, vox_offset=0)
    assert desk.json("inspect", "s.nii")["mean"] == pytest.approx(values.mean() * scale + offset)


def test_a_qform_alone_places_the_scan_and_is_written_for_another_format(desk):
    values = noise(desk, 4, 5, 6)
    for turn in ([1, 1, 1, 1], [-1, -1, 1, 1], [1, -1, -1, 1], [-1, 1, -1, 1], [-1, 1, 1, 1]):
        for affine in (np.diag(turn) @ OBLIQUE, np.diag(turn)[:, [2, 0, 1, 3]] * 1.0):
            image = nib.Nifti1Image(values.T, None)
            image.set_qform(affine, "scanner")
            image.to_filename(desk / "s.nii")
            np.testing.assert_allclose(desk.json("inspect", "s.nii")["affine_mm"], affine[:3], atol=1e-4)
            if not (desk / "run").exists():
                train_probe(desk)
            again = nib.load(
                predict_file(desk, predict_file(desk, "s.nii", "--format", "nrrd"), "--format", "nii")
            )
            np.testing.assert_allclose([again.get_qform(), again.get_sform()], [affine, affine], atol=1e-3)


def test_a_sheared_sform_is_kept(desk):
    values, affine = noise(desk, 4, 5, 6), OBLIQUE.copy()
    affine[1, 2] += 0.8
    assert_read_as(desk, save(desk, "s.nii", values, affine), values, affine)


@pytest.mark.parametrize(
    ("unit", "micrometres"), [("unknown", 1e3), ("meter", 1e6), ("mm", 1e3), ("micron", 1)]
)
def test_without_forms_there_is_a_spacing_and_no_orientation(desk, unit, micrometres):
    values = noise(desk, 4, 5, 6)
    image = nib.Nifti1Image(values.T, None)
    image.header.set_zooms([0.5, 2, 3])
    image.header.set_xyzt_units(unit)
    image.to_filename(desk / "s.nii")
    assert assert_read_as(desk, "s.nii", values)["spacing_um"] == [s * micrometres for s in (3, 2, 0.5)]
    header = nib.load(predict_file(desk, "s.nii")).header
    assert (header.get_zooms(), header.get_xyzt_units()[0], header["sform_code"]) == ((0.5, 2, 3), unit, 0)


def test_analyze_is_predicted_as_analyze(desk):
    values = noise(desk, 4, 5, 6)
    image = nib.Spm2AnalyzeImage(values.T, None)
    image.header.set_zooms([0.5, 2, 3])
    image.header["origin"][:3] = 2, 3, 1
    image.to_filename(desk / "s.hdr")
    for name in ("s.hdr", "s.img"):
        assert_read_as(desk, name, values)
    np.testing.assert_equal(nib.load(predict_file(desk, "s.hdr")).affine, nib.load(desk / "s.hdr").affine)


def test_a_data_file_of_the_user_is_not_replaced(desk):
    train_probe(desk)
    save(desk, "s.hdr", noise(desk, 4, 5, 6), kind=nib.Nifti1Pair)
    (desk / "s_predictions.img").write_text("mine")
    assert "belongs to no prediction" in desk.refusal("predict", "run/model.h5", "s.hdr", "-o", ".")


def test_channels_in_the_fourth_dimension_in_the_fifth_and_as_colours(desk):
    values = noise(desk, 3, 4, 5, 6, dtype="u1")
    colours = np.rec.fromarrays(values, names="R,G,B")
    for stored in (values, values[:, None], np.asarray(colours, [(name, "u1") for name in "RGB"])):
        assert_read_as(desk, save(desk, "s.nii.gz", stored), values, OBLIQUE)


def test_labels_and_probabilities(desk):
    train_probe(desk, task="classify")
    save(desk, "s.nii.gz", noise(desk, 4, 5, 6))
    for dtype, tolerance in (("float32", 1e-6), ("float16", 2e-3), ("uint8", 1e-2)):
        labels = nib.load(predict_file(desk, "s.nii.gz", "--probabilities", "--dtype", dtype))
        chances = nib.load(desk / "out/s_probabilities.nii.gz").get_fdata()
        assert (labels.get_data_dtype(), chances.shape) == ("u1", (6, 5, 4, 3))
        np.testing.assert_allclose(chances.sum(-1), 1, atol=tolerance)
        chosen = np.take_along_axis(chances, np.asarray(labels.dataobj)[..., None], -1)[..., 0]
        np.testing.assert_equal(chosen, chances.max(-1))


def test_a_flat_image_stays_flat_and_a_long_one_becomes_nifti_2(desk):
    train_probe(desk)
    assert nib.load(predict_file(desk, save(desk, "s.nii", noise(desk, 5, 6)))).shape == (6, 5)
    desk.write("long.h5", raw=noise(desk, 1, 2, 40000))
    output = nib.load(predict_file(desk, "long.h5", "--format", "nifti"))
    assert (type(output), output.shape) == (nib.Nifti2Image, (40000, 2, 1))


@pytest.mark.parametrize("name", ["s.nii", "s.nii.gz", "s.img"])
def test_truncation(desk, name):
    save(desk, name, noise(desk, 4, 5, 6), kind=nib.Nifti1Pair if name == "s.img" else nib.Nifti1Image)
    assert_every_cut_is_refused(desk, name)


@pytest.mark.parametrize(
    ("fields", "cause"),
    [
        ({"bitpix": 8}, "bitpix is 8"),
        ({"datatype": 1536}, "datatype, 1536"),
        ({"dim": [3, 6, -5, 4, 1, 1, 1, 1]}, "dimension 2 the length -5"),
        ({"dim": [9, 6, 5, 4, 1, 1, 1, 1]}, "9 dimensions"),
        ({"dim": [6, 1, 1, 1, 1, 2, 60, 1]}, "more dimensions"),
        ({"dim": [3, 30000, 30000, 400, 1, 1, 1, 1]}, "truncated"),
        ({"vox_offset": np.nan}, "at byte nan"),
        ({"scl_slope": 2, "scl_inter": np.inf}, "intercept"),
        ({"srow_y": 0}, "its sform"),
        ({"sform_code": 0, "qform_code": 1, "quatern_b": 2}, "its qform"),
        ({"qform_code": 1, "pixdim": [-1, 1, 1, 1, 1, 1, 1, 1]}, "mirror images"),
        ({"magic": ""}, "not a NIfTI file"),
    ],
)
def test_contradictions(desk, fields, cause):
    patch(desk, save(desk, "s.nii", noise(desk, 4, 5, 6)), **fields)
    assert cause in desk.refusal("inspect", "s.nii")


def test_a_wrong_checksum_and_a_missing_partner(desk):
    whole = bytearray(gzip.compress((desk / save(desk, "s.nii", noise(desk, 4, 5, 6))).read_bytes(), 0))
    whole[-20] ^= 1
    (desk / "s.nii.gz").write_bytes(whole)
    assert "checksum" in desk.refusal("inspect", "s.nii.gz")
    save(desk, "s.hdr", noise(desk, 4, 5, 6), kind=nib.Nifti1Pair)
    (desk / "s.img").unlink()
    assert "s.img is missing" in desk.refusal("inspect", "s.hdr")


def test_a_spacing_that_was_set_after_an_identity_affine_counts(desk):
    image = nib.Nifti1Image(noise(desk, 6, 5, 4), np.eye(4))
    image.header.set_zooms((0.5, 0.75, 3))
    image.to_filename(desk / "s.nii")
    np.testing.assert_array_equal(nib.load(desk / "s.nii").get_sform(), np.eye(4))
    assert desk.json("inspect", "s.nii")["spacing"] == [3000, 750, 500]


def test_a_small_compressed_file_that_promises_terabytes(desk):
    patch(desk, save(desk, "s.nii", noise(desk, 4, 5, 6)), dim=[3, 8000, 8000, 8000, 1, 1, 1, 1])
    (desk / "s.nii.gz").write_bytes(gzip.compress((desk / "s.nii").read_bytes()))
    assert "compressed bytes cannot hold" in desk.refusal("inspect", "s.nii.gz")
