"""What anisogrid.torch calls, here on NumPy's arrays. tests/pytorch has the tests that need PyTorch."""

import numpy as np
import pytest

import anisogrid
from anisogrid import _core

ENGINE = _core.LayerEngine(0)
THREADS = (2, None)


def operand(array):
    return array.ctypes.data, False, [stride // 4 for stride in array.strides], False


def new_result(like, channels):
    """As (N, C, Z, Y, X)."""
    shape, pitch = (len(like), *like.shape[2:]), _core.pitch_of(channels)
    memory = np.full(_core.result_bytes(shape, channels, False) // 4 + 16, np.nan, "f4")
    aligned = memory[-memory.ctypes.data % 64 // 4 :]
    return np.moveaxis(aligned[: np.prod(shape) * pitch].reshape(*shape, pitch)[..., :channels], -1, 1)


def call_for(x, weight):
    return (len(x), *x.shape[2:]), False, 0, operand(x), weight.ctypes.data


def forward(conv, x, weight, bias):
    y = new_result(x, len(bias))
    ENGINE.forward(conv, THREADS, call_for(x, weight), bias.ctypes.data, y.ctypes.data, 0)
    return y


def neighbour_sums(x):
    return np.stack([np.roll(x, 1, axis) + np.roll(x, -1, axis) for axis in (2, 3, 4)])


def test_both_passes_follow_the_formula():
    draw = np.random.default_rng(0)
    x, gradient, weight, bias = (
        draw.standard_normal(shape, "f4") for shape in ((2, 3, 4, 5, 12), (2, 5, 4, 5, 6), (3, 3, 5), 5)
    )
    x = x[..., ::2]
    conv = _core.GridConv(3, 5, "axis", "none", "none", ["periodic"] * 3, 1, "tanh", "zyx")
    y = forward(conv, x, weight, bias)
    expected = np.tanh(np.einsum("anizyx,aio->nozyx", neighbour_sums(x), weight) + bias[:, None, None, None])
    assert y == pytest.approx(expected, abs=1e-5)

    results = np.empty_like(weight), np.empty_like(bias), new_result(x, 3)
    addresses = [result.ctypes.data for result in results]
    ENGINE.backward(conv, THREADS, call_for(x, weight), operand(gradient), operand(y), *addresses)
    inner = gradient * (1 - expected**2)
    assert results[0] == pytest.approx(np.einsum("anizyx,nozyx->aio", neighbour_sums(x), inner), abs=1e-3)
    assert results[1] == pytest.approx(inner.sum((0, 2, 3, 4)), abs=1e-3)
    assert results[2] == pytest.approx(
        np.einsum("anozyx,aio->nizyx", neighbour_sums(inner), weight), abs=1e-3
    )


def test_a_models_description_and_scaling_give_its_predictions(desk):
    raw = desk.labelled("a.h5")["raw"]
    desk.train(data={"normalize": "percentile"}, model={"dilation": [2, 1], "activation": "tanh"})
    model = anisogrid.load(desk / "run/model.h5")._held
    described = _core.describe_network(model)
    assert [node["operation"] for node in described["nodes"]] == ["input", "convolve", "activate", "convolve"]

    sample = _core.Sample(_core.view_of(raw, "float32", False), None, None, None)
    offset, factor, _, _ = np.transpose(_core.input_scaling(model, sample, 1)[0])
    h = ((raw.T - offset) * factor).T[None].astype("f4")
    for node in described["nodes"][1:]:
        if node["operation"] == "activate":
            h = getattr(np, node["activation"])(h)
            continue
        layer = described["layers"][node["layer"]]
        assert layer["options"].pop("bias")
        conv = _core.GridConv(**layer["options"], dilation=node["dilation"], activation="none")
        h = forward(
            conv, h, *np.split(np.frombuffer(layer["parameters"], "f4"), [np.prod(conv.weight_shape)])
        )
    assert np.exp(h[0]) / np.exp(h[0]).sum(0) == pytest.approx(desk.predict("a.h5"), abs=1e-5)


def test_a_gpu_that_is_not_there_is_refused():
    conv = _core.GridConv(1, 1, "axis", "none", "none", ["open"] * 3, 1, "none", "zyx")
    x = np.zeros((1, 1, 1, 1, 1), "f4")
    with pytest.raises(anisogrid.InputError, match="the layer cannot run on cuda:4096"):
        ENGINE.forward(conv, (0, (4096, 0, print)), call_for(x, x), 0, 0, 0)
