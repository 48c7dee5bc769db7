"""NRRD and MetaImage as people type them. tests/python/test_itk.py has the files that ITK writes."""

import bz2
import gzip
import zlib

import numpy as np
import pytest
from scan_checks import OBLIQUE, TO_LPS, assert_every_cut_is_refused, assert_read_as, noise

NRRD = {"type": "short", "dimension": 3, "sizes": "6 5 4", "endian": "little", "encoding": "raw"}
META = {"ObjectType": "Image", "NDims": 3, "DimSize": "6 5 4", "ElementType": "MET_SHORT"}


def nrrd(desk, data, name="s.nrrd", end="\n", **fields):
    fields = {key.replace("_", " "): value for key, value in (NRRD | fields).items() if value is not None}
    lines = [
        "NRRD0005",
        "# a: comment",
        "a key:=a: value",
        *(f"{key}: {value}" for key, value in fields.items()),
    ]
    (desk / name).write_bytes(end.join([*lines, "", ""]).encode() + data)
    return name


def meta(desk, data, name="s.mha", file="LOCAL", **fields):
    lines = [f"{key} = {value}\r\n" for key, value in (META | fields | {"ElementDataFile": file}).items()]
    (desk / name).write_bytes("".join(lines).encode() + data)
    return name


def vectors(columns):
    return " ".join(f"({', '.join(map(str, column))})" for column in np.atleast_2d(columns.T))


def placed(affine, before="", after=""):
    return {
        "space_directions": f"{before} {vectors(affine[:3, :3])} {after}",
        "space_origin": vectors(affine[:3, 3]),
    }


@pytest.mark.parametrize(
    ("space", "signs"), [("RAS", [1, 1, 1]), ("left-anterior-superior", [-1, 1, 1]), ("lps", [-1, -1, 1])]
)
def test_anatomical_spaces(desk, space, signs):
    values = noise(desk, 4, 5, 6)
    name = nrrd(desk, values.tobytes(), space=space, **placed(np.diag([*signs, 1]) @ OBLIQUE))
    assert_read_as(desk, name, values, OBLIQUE)
    desk.run("predict", "run/model.h5", name, "-o", "out")
    np.testing.assert_allclose(desk.json("inspect", "out/s_predictions.nrrd")["affine_mm"], OBLIQUE[:3])


def test_other_spaces_and_units(desk):
    values = noise(desk, 4, 5, 6)
    for fields, spacing in [
        (
            {"space": "3D-right-handed", "space_units": '"microns" "um" "um"', **placed(OBLIQUE)},
            [3, 1.25, 0.5],
        ),
        ({"space_dimension": 3, **placed(OBLIQUE)}, [3000, 1250, 500]),
        ({"spacings": "-2 3 4", "units": '"nm" "nm" "um"'}, [4, 0.003, 0.002]),
        ({}, None),
    ]:
        found = assert_read_as(desk, nrrd(desk, values.tobytes(), **fields), values)
        assert found["spacing_um"] == pytest.approx(spacing)
        desk.run("predict", "run/model.h5", "s.nrrd", "-o", "out", "--overwrite")
        assert desk.json("inspect", "out/s_predictions.nrrd")["spacing_um"] == pytest.approx(spacing)


def test_the_axis_of_channels_may_be_anywhere(desk):
    values = noise(desk, 2, 4, 5, 6)
    first = {"sizes": "2 6 5 4", "dimension": 4}
    last = {"sizes": "6 5 4 2", "dimension": 4}
    mixed = np.moveaxis(values, 0, -1).tobytes()
    for data, fields in [
        (mixed, first | {"kinds": "2-vector domain domain domain"}),
        (mixed, first | {"spacings": "nan 1 1 1"}),
        (
            np.moveaxis(values, 0, 1).tobytes(),
            {"sizes": "6 5 2 4", "dimension": 4, "kinds": "space space list space"},
        ),
    ]:
        assert_read_as(desk, nrrd(desk, data, **fields), values)
    for data, fields in [
        (mixed, first | placed(OBLIQUE, "none")),
        (values.tobytes(), last | placed(OBLIQUE, "", "none")),
    ]:
        assert_read_as(desk, nrrd(desk, data, space="RAS", **fields), values, OBLIQUE)
    assert (
        desk.json("inspect", nrrd(desk, values.tobytes(), kinds="space space space time", **last))["volumes"]
        == 2
    )


def test_encodings(desk):
    values = noise(desk, 4, 5, 6) - 50
    raw = values.tobytes()
    for data, fields in [
        (values.astype(">i2").tobytes(), {"endian": "big", "end": "\r\n"}),
        (b"skipped\n" + gzip.compress(b"abc" + raw), {"encoding": "gz", "line_skip": 1, "byte_skip": 3}),
        (bz2.compress(raw), {"encoding": "bzip2"}),
        (b"anything" + raw, {"byte_skip": -1}),
        (" ".join(map(str, values.flat)).encode(), {"encoding": "ASCII", "endian": None}),
    ]:
        assert_read_as(desk, nrrd(desk, data, **fields), values)
    for data, fields in [
        (values.astype(">i2").tobytes(), {"ElementByteOrderMSB": "True"}),
        (zlib.compress(raw), {"CompressedData": "True"}),
        (b"anything" + raw, {"HeaderSize": -1}),
        ("\n".join(map(str, values.flat)).encode(), {"BinaryData": "False"}),
    ]:
        assert_read_as(desk, meta(desk, data, **fields), values)


def test_detached_headers(desk):
    values = noise(desk, 4, 5, 6)
    (desk / "all of it.raw").write_bytes(values.tobytes())
    names = [f"slice{number:03}.raw" for number in (14, 12, 10, 8)]
    for name, plane in zip(names, values, strict=True):
        (desk / name).write_bytes(plane.tobytes())
    for file in ["all of it.raw", "slice%03d.raw 14 8 -2", "\n".join(["LIST", *names])]:
        assert_read_as(desk, nrrd(desk, b"", "s.nhdr", data_file=file), values)
        assert_read_as(desk, meta(desk, b"", "s.mhd", file), values)
    assert_every_cut_is_refused(desk, names[1], "s.mhd", 3)
    (desk / names[2]).unlink()
    assert "slice010.raw is missing" in desk.refusal("inspect", "s.nhdr")
    assert "cannot share" in desk.refusal(
        "inspect", meta(desk, b"", "s.mhd", "LIST\n" + "slice014.raw\n" * 3)
    )


def test_the_older_names_of_metaimage(desk):
    values, lps, spacing = noise(desk, 4, 5, 6), TO_LPS @ OBLIQUE, np.array([0.5, 1.25, 3])
    fields = {"Position": lps[:3, 3], "Orientation": (lps[:3, :3] / spacing).T.flat, "ElementSize": spacing}
    name = meta(desk, values.tobytes(), **{key: " ".join(map(str, value)) for key, value in fields.items()})
    assert_read_as(desk, name, values, OBLIQUE)


def test_truncation(desk):
    raw = noise(desk, 4, 5, 6).tobytes()
    for encoding, data in (("raw", raw), ("gzip", gzip.compress(raw)), ("bz2", bz2.compress(raw))):
        assert_every_cut_is_refused(desk, nrrd(desk, data, encoding=encoding))
    assert_every_cut_is_refused(desk, meta(desk, zlib.compress(raw), CompressedData="True"))


@pytest.mark.parametrize(
    ("write", "fields", "cause"),
    [
        (nrrd, {"endian": None}, 'lacks the field "endian"'),
        (nrrd, {"sizes": "6 5"}, "should be 3 values"),
        (nrrd, {"sizes": "6 0 4"}, "at least 1"),
        (nrrd, {"sizes": "6 5 4\nsizes: 4 5 6"}, "twice"),
        (nrrd, {"type": "block"}, "a type of number"),
        (nrrd, {"encoding": "hex"}, "raw, gzip"),
        (nrrd, {"encoding": "ascii"}, "is no int16"),
        (nrrd, {"encoding": "gzip"}, "damaged"),
        (nrrd, {"space": "RAS", "space_directions": "(1,0,0) (0,1,0)"}, "3 vectors"),
        (nrrd, {"space": "RAS", "space_directions": "(1,0,0) (0,1,0) (0,1)"}, "each coordinate"),
        (nrrd, {"space": "RAS", "space_directions": "(1,0,0) (0,1,0) (1,1,0)"}, "no volume"),
        (nrrd, {"space": "up-down", **placed(OBLIQUE)}, "left-posterior-superior"),
        (meta, {"ElementType": "MET_STRING"}, "a type of number"),
        (meta, {"ElementSpacing": "0,5 1 1"}, "3 numbers"),
        (meta, {"TransformMatrix": "1 0 0 0 1 0 0 1 0"}, "no volume"),
        (meta, {"ElementType": "MET_FLOAT"}, "truncated"),
    ],
)
def test_contradictions(desk, write, fields, cause):
    assert cause in desk.refusal("inspect", write(desk, noise(desk, 4, 5, 6).tobytes(), **fields))


def test_a_header_that_describes_only_part_of_its_data_file(desk):
    values = noise(desk, 40, 5, 6)
    (desk / "s.raw").write_bytes(values.tobytes() + bytes(160))  # padded to a multiple of 512
    assert desk.json("inspect", meta(desk, b"", "s.mhd", "s.raw", DimSize="6 5 40"))["max"] == values.max()
    meta(desk, b"", "s.mhd", "s.raw", DimSize="6 5 40", ElementType="MET_UCHAR")
    assert "describes 1200 bytes of s.raw, which has 2560" in desk.refusal("inspect", "s.mhd")
    nrrd(desk, b"", "s.nhdr", sizes="4 5 40", data_file="s.raw")
    assert "describes 1600 bytes" in desk.refusal("inspect", "s.nhdr")


def test_the_two_detached_headers_do_not_share_a_data_file(desk, copier):
    values = noise(desk, 4, 5, 6)
    for kind, sign in (("mhd", 1), ("nhdr", -1)):
        np.save(desk / "a.npy", values * sign)
        desk.run("predict", copier(1), "a.npy", "-o", "out", "--format", kind, "--compression", "none")
    for name, sign in (("a_predictions.raw", 1), ("a_predictions.nhdr.raw", -1)):
        np.testing.assert_array_equal(np.fromfile(desk / "out" / name, "f4"), values.ravel() * sign)
    assert desk.json("inspect", "out/a_predictions.nhdr")["max"] == -values.min()
