"""Arrays as users have them."""

import tracemalloc

import h5py
import numpy as np
import pytest

import anisogrid


def unaligned(array):
    return np.frombuffer(b"?" + array.tobytes(), array.dtype, offset=1).reshape(array.shape)


def in_record(array):
    records = np.zeros(array.shape, [("flag", "u1"), ("value", array.dtype)])
    records["value"] = array
    return records["value"]


LAYOUTS = [
    np.asfortranarray,
    lambda array: np.flip(np.flip(array).copy()),
    lambda array: np.repeat(array, 2, axis=-1)[..., ::2],
    lambda array: array.astype(array.dtype.newbyteorder()),
    unaligned,
    in_record,
]


@pytest.mark.parametrize("dtype", ["u1", "i2", "u4", "i8", "f2", "f4", "f8", "g"])
def test_type_and_layout_change_nothing(model, scan, dtype):
    raw, label = scan
    values, scores = model.predict(raw).values, model.evaluate([scan])
    for layout in LAYOUTS:
        given = layout(raw.astype(dtype))
        np.testing.assert_array_equal(model.predict(given).values, values)
        assert model.evaluate([(given, layout(label.astype(dtype)))]) == scores


def test_other_kinds_of_array(desk, model, scan):
    raw = scan[0]
    values = model.predict(raw).values
    desk.write("a.h5", raw=raw)
    np.save(desk / "a.npy", raw)
    with h5py.File(desk / "a.h5") as file:
        complex_field = (raw[0] + 1j * raw[1]).astype(">c8")
        for given in (raw.tolist(), file["raw"], np.load(desk / "a.npy", mmap_mode="r"), complex_field):
            np.testing.assert_array_equal(model.predict(given).values, values)


def test_bool_and_broadcast(config, scan):
    raw, label = scan[0][0] > 115, scan[1] > 0
    models = [anisogrid.train(config, [(raw.astype(kind), label.astype(kind))]) for kind in (bool, "f4")]
    stack = np.broadcast_to(raw[0], raw.shape)
    np.testing.assert_array_equal(models[0].predict(stack).values, models[1].predict(stack + 0.0).values)


def test_nothing_is_copied(model, scan):
    raw = np.tile(scan[0], (1, 8, 8, 8)).astype(">f8")[:, ::-1]
    model.predict(raw)
    tracemalloc.start()
    result = model.predict(raw)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < result.labels.nbytes / 2


def test_a_result_is_the_callers_own(model, scan):
    result = model.predict(scan[0])
    values, labels = result.values, result.labels
    kept = values.copy()
    del result
    labels[:] = 7
    for _ in range(3):
        model.predict(scan[0][:, ::-1])
    anisogrid.empty_cache()
    np.testing.assert_array_equal(values, kept)
    assert values.flags.c_contiguous and values.shape == (3, *labels.shape)


def test_masked_arrays_hide_their_voxels(config, model, scan):
    raw, label = scan
    exists = np.random.default_rng(2).random(label.shape) < 0.8
    hidden = np.ma.array(np.where(exists, raw, 9999).astype("i2"), mask=np.broadcast_to(~exists, raw.shape))
    result = model.predict(hidden)
    np.testing.assert_array_equal(result.values, model.predict(raw, mask=exists).values)
    np.testing.assert_array_equal(np.isnan(result.values[0]), ~exists)
    np.testing.assert_array_equal(result.labels == 255, ~exists)
    ones = np.ma.array(np.ones(label.shape, bool), mask=~exists)
    np.testing.assert_array_equal(model.predict(raw, mask=ones).values, result.values)

    scribbles = np.ma.array(np.where(exists, label, 77), mask=~exists)
    assert model.evaluate([(raw, scribbles)])["voxels"] == exists.sum()
    assert anisogrid.train(config, [(raw, scribbles)]).config["data"]["classes"] == [0, 1, 2]


def test_a_prediction_lies_as_its_input_does(config, model, scan):
    raw, label = scan
    usual = model.predict(raw)
    turned = model.predict(raw.transpose(3, 1, 2, 0), overrides={"data.axes": "xzyc"})
    np.testing.assert_array_equal(turned.labels, usual.labels.transpose(2, 0, 1))
    np.testing.assert_array_equal(turned.values, usual.values.transpose(0, 3, 1, 2))

    flat = anisogrid.train(config, [(raw[0, 0], label[0])])
    picture, slab = flat.predict(raw[0, 1]), flat.predict(raw[0, 1:2])
    np.testing.assert_array_equal(picture.labels, slab.labels[0], strict=True)
    np.testing.assert_array_equal(picture.values, slab.values[:, 0], strict=True)


def test_ways_to_give_samples(model, scan):
    raw, label = scan
    scores = model.evaluate([scan])
    for given in (scan, [[raw, label]], zip([raw], [label], strict=True), anisogrid.Sample(raw, label)):
        assert model.evaluate(given) == scores
    assert model.evaluate([(raw, label, label > 0)])["voxels"] == (label > 0).sum()
    assert model.evaluate([scan], spacing=2)["hd95_unit"] == "um"
    assert len(model.predict(each for each in (raw, raw))) == 2


def test_refusals(config, model, scan):
    raw, label = scan
    for call, message in [
        (lambda: anisogrid.train(config, [raw, label]), r"list of \(input, target\)"),
        (lambda: anisogrid.train(config, raw), r"list of \(input, target\)"),
        (lambda: anisogrid.train(config, []), "`train` is empty"),
        (lambda: anisogrid.train(config, [scan, "a.h5"]), "both paths and arrays"),
        (lambda: anisogrid.train(config, [("a.nii", "b.nii")]), "<train 0>: its input is a path"),
        (lambda: anisogrid.train(config, [(raw, label[1:])]), "<train 0>"),
        (lambda: anisogrid.train(config, [scan], resume=True), "`resume` needs `out`"),
        (lambda: anisogrid.train({"data": {"classes": {1, 2}}}), r"data\.classes cannot be a set"),
        (lambda: model.evaluate([(raw, None)]), "it has no target"),
        (lambda: model.predict(raw.astype(str)), "must hold numbers"),
        (lambda: model.predict(None), "must hold numbers"),
        (lambda: model.predict(raw[:, :0]), "empty"),
        (lambda: model.predict(raw[None]), "does not fit the axes"),
        (lambda: model.predict(raw, spacing=(1, 2)), "one number, or three"),
        (lambda: model.predict(raw, spacing=(1, 0, 1)), "positive"),
        (lambda: model.predict(raw, out="out"), "leave out `out`"),
        (lambda: model.predict("a.h5", mask=label), "`mask` is for arrays"),
        (lambda: model.predict(raw, threads=2**40), "`threads`"),
        (lambda: model.predict(raw, memory=-1), "`memory`"),
        (lambda: model.predict(raw, memory="3"), "`memory` 3"),
        (lambda: model.predict(raw, flip="w"), "`flip` w"),
        (lambda: model.predict(raw, tile=(4, 4)), "three lengths"),
        (lambda: model.predict(raw, device="gpu"), "`device` gpu"),
    ]:
        with pytest.raises(anisogrid.InputError, match=message):
            call()
    with pytest.raises(TypeError, match="flips"):
        model.predict(raw, flips="x")
