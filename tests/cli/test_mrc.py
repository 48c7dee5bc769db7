import mrcfile
import numpy as np
import pytest
from scan_checks import assert_every_cut_is_refused, assert_read_as, noise, predict_file, train_probe

IMOD = 1146047817


def save(desk, values, name="s.mrc", **fields):
    with mrcfile.new(desk / name, values, "gzip" if name.endswith(".gz") else None, overwrite=True) as file:
        file.voxel_size = 10, 20, 40
        file.set_extended_header(np.ones(24, "u1"))
        for field, value in fields.items():
            file.header[field] = value
    return name


@pytest.mark.parametrize(
    ("name", "dtype"),
    [("s.mrc", "i1"), ("s.rec", ">i2"), ("s.map", "f2"), ("s.mrc", "u2"), ("s.map.gz", ">f4")],
)
def test_modes_and_the_geometry_of_a_prediction(desk, name, dtype):
    values = (noise(desk, 4, 5, 6) - (50 if dtype != "u2" else 0)).astype(dtype)
    found = assert_read_as(desk, save(desk, values, name, origin=(100, -50, 25)), values)
    assert found["spacing_um"] == pytest.approx([40e-4, 20e-4, 10e-4])
    assert np.array(found["affine_mm"])[:, 3] == pytest.approx([100e-7, -50e-7, 25e-7])
    path = predict_file(desk, name)
    assert path.name == name.replace("s.", "s_predictions.")
    assert mrcfile.validate(path)
    with mrcfile.open(path) as output:
        assert (output.voxel_size.item(), output.header.origin.item()) == ((10, 20, 40), (100, -50, 25))
        np.testing.assert_allclose(output.data, desk.predict("same.h5")[0], atol=1e-4)


def test_axes_in_another_order(desk):
    """Columns run along z, rows along x and sections along y."""
    values = noise(desk, 4, 5, 6)
    order = {"mapc": 3, "mapr": 1, "maps": 2, "nxstart": 7, "nystart": -2, "nzstart": 3}
    name = save(desk, values.transpose(1, 2, 0).copy(), **order, mx=60, my=50, mz=40, cella=(600, 1000, 1600))
    found = desk.json("inspect", name)
    assert found["spacing_um"] == pytest.approx([40e-4, 20e-4, 10e-4])
    assert np.array(found["affine_mm"])[:, 3] == pytest.approx([-20e-7, 60e-7, 280e-7])
    train_probe(desk)
    desk.write("same.h5", raw=values)
    with mrcfile.open(predict_file(desk, name)) as output:
        assert {field: output.header[field] for field in order} == order
        np.testing.assert_allclose(output.data.transpose(2, 0, 1), desk.predict("same.h5")[0], atol=1e-4)


@pytest.mark.parametrize(
    ("flags", "stated", "least"), [(None, 127, -56), (None, 200, 1), (0, 127, 1), (1, 200, -56)]
)
def test_the_sign_of_bytes(desk, flags, stated, least):
    name = save(desk, np.array([[[1, 200]]], "u1").view("i1"), dmin=0, dmax=stated)
    if flags is not None:
        np.memmap(desk / name, "<i4", "r+", 152, 2)[:] = IMOD, flags
    assert desk.json("inspect", name)["min"] == least


def test_stacks_of_volumes(desk):
    values = noise(desk, 2, 4, 5, 6)
    train_probe(desk, channels=2, task="classify")
    name = save(desk, values)
    desk.write("same.h5", raw=values)
    labels = predict_file(desk, name, "--probabilities")
    chances = desk / "out/s_probabilities.mrc"
    assert mrcfile.validate(labels)
    assert mrcfile.validate(chances)
    np.testing.assert_equal(mrcfile.read(labels), desk.predict("same.h5", dataset="labels"))
    with mrcfile.open(chances) as output:
        assert output.voxel_size.item() == (10, 20, 40)
        np.testing.assert_allclose(output.data, desk.predict("same.h5"), atol=1e-5)


def test_old_headers_have_no_stamp_and_no_spacing(desk):
    values = noise(desk, 4, 5, 6, dtype=">i2")
    name = save(desk, values, machst=0, map="", mapc=0, mapr=0, maps=0, cella=(0, 0, 0))
    assert assert_read_as(desk, name, values)["spacing_um"] is None


def test_refusals(desk):
    values = noise(desk, 4, 5, 6)
    assert_every_cut_is_refused(desk, save(desk, values))
    for fields, cause in [
        ({"mode": 101}, "its mode, 101"),
        ({"mapr": 1}, "1, 1 and 3"),
        ({"nx": -6}, "not an MRC file"),
        ({"ispg": 401, "mz": 3}, "volumes of 3 sections"),
        ({"nsymbt": 100}, "truncated"),
    ]:
        assert cause in desk.refusal("inspect", save(desk, values, **fields))
