"""Files that ITK writes, and predictions as ITK reads them, which is how ITK-SNAP and Slicer do."""

import numpy as np
import pytest
import SimpleITK as sitk

DIRECTION = sitk.Euler3DTransform((0, 0, 0), 0.2, -0.1, 0.15).GetMatrix()


def scan(values, is_vector=False):
    """Near enough to LPS that a model sees it mirrored in x and y."""
    image = sitk.GetImageFromArray(values, is_vector)
    rank = image.GetDimension()
    direction = np.eye(rank)
    if rank > 2:
        direction[:3, :3] = np.reshape(DIRECTION, (3, 3))
    image.SetDirection(direction.ravel().tolist())
    image.SetSpacing((0.5, 1.25, 3, 2)[:rank])
    image.SetOrigin((-20.5, 31, 7.25, 0)[:rank])
    return image


def train(desk, values):
    """Returns the probabilities for (c, z, y, x) values in LPS."""
    desk.write("a.h5", raw=values[..., ::-1, ::-1], label=values[0] // 34)
    desk.train(data={"spacing": [1, 1, 1], "orientation": "RAS"}, model={"weights": "direction"})
    return desk.predict("a.h5")[..., ::-1, ::-1]


def predict(desk, name, *options):
    file = desk.json("predict", "run/model.h5", name, "-o", "out", "--overwrite", *options)["files"][0]
    return [sitk.ReadImage(desk / file[key]) for key in ("output", "probabilities") if key in file]


def assert_overlays(output, image):
    assert output.GetSize() == image.GetSize()
    for what in ("GetSpacing", "GetOrigin", "GetDirection"):
        assert getattr(output, what)() == pytest.approx(getattr(image, what)(), abs=1e-4)


@pytest.mark.parametrize("extension", ["nii.gz", "hdr", "nrrd", "nhdr", "mha", "mhd"])
def test_a_prediction_overlays_in_every_format(desk, extension):
    values = desk.random.integers(100, size=(2, 4, 5, 6)).astype("i2")
    expected = train(desk, values)
    image = scan(np.moveaxis(values, 0, -1), is_vector=True)
    for compressed in (False, True):
        sitk.WriteImage(image, desk / f"s.{extension}", compressed and extension != "hdr")
        for other in ([], ["--format", "nifti"], ["--format", "nrrd"], ["--format", "mha"])[
            : 1 + 3 * compressed
        ]:
            options = [*other, "--probabilities", "--compression", "gzip" if compressed else "none"]
            labels, chances = predict(desk, f"s.{extension}", *options)
            assert_overlays(labels, image)
            np.testing.assert_equal(sitk.GetArrayFromImage(labels), expected.argmax(0))
            found = sitk.GetArrayFromImage(chances)
            found = found if chances.GetDimension() == 4 else np.moveaxis(found, -1, 0)
            np.testing.assert_allclose(found, expected, atol=1e-5)


@pytest.mark.parametrize("extension", ["nii", "nrrd", "mha"])
def test_a_flat_image_and_a_series_in_time(desk, extension):
    values = desk.random.integers(100, size=(2, 4, 5, 6)).astype("u1")
    train(desk, values[:1])
    sitk.WriteImage(scan(values[0, 0]), desk / f"flat.{extension}")
    assert_overlays(*predict(desk, f"flat.{extension}"), scan(values[0, 0]))
    sitk.WriteImage(scan(values), desk / f"film.{extension}")
    assert_overlays(*predict(desk, f"film.{extension}"), sitk.ReadImage(desk / f"film.{extension}"))


def test_unsigned_bytes_in_mrc(desk):
    image = scan(np.arange(120, dtype="u1").reshape(4, 5, 6) * 2)
    sitk.WriteImage(image, desk / "s.mrc")
    assert desk.json("inspect", "s.mrc")["max"] == 238
    train(desk, sitk.GetArrayFromImage(image)[None])
    assert_overlays(*predict(desk, "s.mrc"), sitk.ReadImage(desk / "s.mrc"))


@pytest.mark.parametrize("codec", ["JPEG", "JPEG2000"])
def test_a_compressed_series(desk, codec):
    values = desk.random.integers(100, size=(4, 40, 33)).astype("i2")
    expected = train(desk, values[None])
    image = scan(values - 50)
    (desk / "s").mkdir()
    writer = sitk.ImageFileWriter()
    writer.KeepOriginalImageUIDOn()
    writer.UseCompressionOn()
    writer.SetCompressor(codec)
    for k in range(4):
        plane = image[:, :, k : k + 1]
        plane.SetMetaData("0008|0060", "CT")
        plane.SetMetaData("0020|000e", "1.2.3")
        writer.SetFileName(desk / f"s/{3 - k}.dcm")
        writer.Execute(plane)
    found = desk.json("inspect", "s")
    assert codec in found["storage"].replace(" ", "")
    assert found["mean"] == pytest.approx(values.mean() - 50)
    labels, chances = predict(desk, "s", "--probabilities")
    assert_overlays(labels, image)
    np.testing.assert_allclose(sitk.GetArrayFromImage(chances), expected, atol=1e-5)
