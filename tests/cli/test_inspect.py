import ctypes
import os
import resource

import h5py
import numpy as np
import pytest

VALUES = np.random.default_rng(1).integers(0, 100, (9, 20, 30))
CHUNKS = (4, 16, 16)
ZSTD = 32015


def inspect(desk, name="a.h5", dataset="raw"):
    return desk.json("inspect", name, "--dataset", dataset)


def refusal(desk, name="a.h5"):
    return desk.refusal("inspect", name, "--dataset", "raw")


def assert_statistics(found, values):
    finite = values[np.isfinite(values)].astype("f8")
    assert (found["min"], found["max"]) == (finite.min(), finite.max())
    assert found["mean"] == pytest.approx(finite.mean(), rel=1e-12)
    assert found["missing"] == values.size - finite.size


def write_virtual(desk, planes):
    layout = h5py.VirtualLayout(planes.shape, planes.dtype)
    for z, plane in enumerate(planes):
        desk.write(f"set/plane {z}.h5", plane=plane)
        layout[z] = h5py.VirtualSource(f"plane {z}.h5", "plane", plane.shape)
    with h5py.File(desk / "set/a.h5", "w") as file:
        file.create_virtual_dataset("raw", layout)


@pytest.mark.parametrize("order", "<>")
@pytest.mark.parametrize("kind", ["i1", "u1", "i2", "u2", "i4", "u4", "i8", "u8", "f2", "f4", "f8"])
def test_every_number_type_reads_to_its_extremes(desk, order, kind):
    values = VALUES.astype(order + kind)
    limits = (np.finfo if kind[0] == "f" else np.iinfo)("f4" if kind == "f8" else kind)
    values[0, 0, 0], values[-1, -1, -1] = limits.min // 2, limits.max
    with h5py.File(desk / "a.h5", "w") as file:
        file["raw"] = values
        file.create_dataset("packed", data=values, chunks=CHUNKS, compression="gzip", shuffle=True)
    for name in ("raw", "packed"):
        found = inspect(desk, dataset=name)
        assert_statistics(found, values)
        assert found["type"].endswith(np.dtype(kind).name)
        assert found["shape"] == [1, *VALUES.shape]


def test_booleans_enums_long_doubles_and_complex_numbers(desk):
    tissue = h5py.enum_dtype({"air": -1, "bone": 0, "fat": 1}, basetype="i2")
    matlab = np.rec.fromarrays([VALUES * 1.0, VALUES * -2.0], names="real,imag")
    desk.write("a.h5", flag=VALUES > 9, enum=(VALUES % 3 - 1).astype(tissue), long=VALUES.astype("g"))
    desk.write("b.h5", h5py=VALUES * (1 - 2j), matlab=matlab)
    assert_statistics(inspect(desk, dataset="flag"), VALUES > 9)
    assert_statistics(inspect(desk, dataset="long"), VALUES)
    assert inspect(desk, dataset="enum")["labels"] == [-1, 0, 1]
    for name in ("h5py", "matlab"):
        found = inspect(desk, "b.h5", name)
        assert_statistics(found, np.stack([VALUES, VALUES * -2]))
        assert found["shape"] == [2, *VALUES.shape]


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("gzip", {"compression": "gzip"}),
        ("shuffle", {"shuffle": True}),
        ("fletcher32", {"compression": "gzip", "fletcher32": True}),
        ("szip", {"compression": "szip"}),
        ("scale-offset", {"scaleoffset": 0}),
        ("lzf", {"compression": "lzf", "shuffle": True}),
        ("blosc", {"compression": 32001}),
        ("lz4", {"compression": 32004}),
        ("bitshuffle", {"compression": 32008, "compression_opts": (0, 2)}),
    ],
)
def test_filters(desk, name, options):
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("raw", data=VALUES.astype("i4"), chunks=CHUNKS, **options)
    found = inspect(desk)
    assert_statistics(found, VALUES)
    assert name in found["storage"]


# Tiny chunks take another path than large ones.
@pytest.mark.parametrize("rows", [2, 20])
def test_zstd(desk, rows):
    zstd = ctypes.CDLL("libzstd.so.1")
    room = ctypes.create_string_buffer(1 << 16)
    with h5py.File(desk / "a.h5", "w") as file:
        options = {"chunks": (1, rows, 30), "compression": ZSTD, "allow_unknown_filter": True}
        raw = file.create_dataset("raw", VALUES.shape, VALUES.dtype, **options)
        for chunk in raw.iter_chunks():
            plain = VALUES[chunk].tobytes()
            size = zstd.ZSTD_compress(room, ctypes.c_size_t(len(room)), plain, ctypes.c_size_t(len(plain)), 3)
            raw.id.write_direct_chunk([part.start for part in chunk], room.raw[:size])
    assert_statistics(inspect(desk), VALUES)


def test_a_missing_filter_is_named_with_how_to_get_it(desk):
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("raw", (4, 4, 4), "u1", compression=32026, allow_unknown_filter=True)
    message = refusal(desk)
    assert all(word in message for word in ("a.h5:/raw", "blosc2", "HDF5_PLUGIN_PATH"))


def test_chunks_never_written_or_damaged(desk):
    with h5py.File(desk / "a.h5", "w") as file:
        raw = file.create_dataset("raw", VALUES.shape, "i4", chunks=CHUNKS, compression="gzip", fillvalue=7)
        raw[5:] = VALUES[5:]
    assert_statistics(inspect(desk), desk.read("a.h5", "raw"))
    with h5py.File(desk / "a.h5", "r+") as file:
        file["raw"].id.write_direct_chunk((0, 0, 0), b"not gzip")
    assert "damaged" in refusal(desk)


def test_a_virtual_dataset_needs_all_its_sources(desk):
    write_virtual(desk, VALUES)
    assert_statistics(inspect(desk, "set/a.h5"), VALUES)
    desk.write("set/plane 4.h5", other=VALUES[4])
    assert 'no dataset "plane"' in refusal(desk, "set/a.h5")
    (desk / "set/plane 4.h5").unlink()
    assert "plane 4.h5 is missing" in refusal(desk, "set/a.h5")


def test_more_sources_than_may_be_open_never_read_as_zeros(desk):
    write_virtual(desk, np.ones((60, 4, 4), "u1"))

    def run(hard_limit, status):
        def limit():
            resource.setrlimit(resource.RLIMIT_NOFILE, (30, hard_limit))

        return desk.run("inspect", "set/a.h5", "--dataset", "raw", status=status, preexec_fn=limit)

    assert "1 to 1, mean 1;" in run(200, 0).stdout
    assert "ulimit" in run(30, 2).stderr


def test_links(desk):
    desk.write("set/data.h5", values=VALUES)
    desk.write("set/a.h5", raw=h5py.SoftLink("/far"), far=h5py.ExternalLink("data.h5", "/values"))
    assert_statistics(inspect(desk, "set/a.h5"), VALUES)
    (desk / "set/data.h5").unlink()
    assert "which is missing" in refusal(desk, "set/a.h5")
    assert "data.h5:/values" in desk.run("inspect", "set/a.h5").stdout


def test_packing_and_missing_values(desk):
    desk.write("a.h5", raw=VALUES.astype("i2"), floats=np.where(VALUES < 5, np.inf, VALUES))
    with h5py.File(desk / "a.h5", "r+") as file:
        file["raw"].attrs.update(scale_factor=-0.25, add_offset=3, _FillValue=7, missing_value=[8, 9])
    found = inspect(desk)
    assert_statistics(found, np.where(np.isin(VALUES, [7, 8, 9]), np.nan, 3 - VALUES / 4))
    assert found["packing"] == "x -0.25 + 3, missing 7 or 8 or 9"
    assert_statistics(inspect(desk, dataset="floats"), desk.read("a.h5", "floats"))


def test_what_is_no_volume_has_a_reason(desk):
    reasons = {"empty": "empty", "scalar": "a scalar", "six": "data.axes", "text": "numbers"}
    desk.write("a.h5", empty=np.zeros((0, 3)), scalar=2.5, six=np.ones((2,) * 6), text="words")
    listed = desk.json("inspect", "a.h5")["datasets"]
    for entry, (name, reason) in zip(listed, reasons.items(), strict=True):
        for found in (entry, inspect(desk, dataset=name)):
            assert found["shape"] is None
            assert reason in found["reason"]
    assert inspect(desk, dataset="scalar")["mean"] == 2.5
    assert inspect(desk, dataset="text")["mean"] is None
    assert "empty, scalar, six, text" in refusal(desk)


@pytest.mark.parametrize(
    ("start", "words"),
    [
        (b"MATLAB 5.0 MAT-file", ["MATLAB", "-v7.3"]),
        (b"CDF\x01", ["NetCDF-3", "nccopy"]),
        (b"II*\0", ["TIFF", "extension"]),
        (b"", ["empty"]),
    ],
)
def test_other_formats_are_named_with_their_conversion(desk, start, words):
    (desk / "a.h5").write_bytes(start + bytes(len(start) * 100))
    message = refusal(desk)
    assert all(word in message for word in words), message


def test_pipes_and_files_that_are_being_written(desk):
    os.mkfifo(desk / "pipe.h5")
    assert "pipe" in refusal(desk, "pipe.h5")
    desk.write("a.h5", raw=VALUES)
    with h5py.File(desk / "a.h5", "r+"):
        assert "open for writing" in refusal(desk)


@pytest.mark.parametrize(("shape", "limit"), [((2**30 + 1,), 2**30), ((2**14,) * 3, 2**40)])
def test_extents_past_the_limits(desk, shape, limit):
    with h5py.File(desk / "a.h5", "w") as file:
        file.create_dataset("raw", shape, "u1", chunks=True)
    assert str(limit) in refusal(desk)
