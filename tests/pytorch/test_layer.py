import copy
import io
import os
import random
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from itertools import product

import pytest
import torch
from edge_lists import assert_near, assert_same_gradients, reference
from torch import nn
from torch.utils.checkpoint import checkpoint

import anisogrid
from anisogrid.torch import GridConv, _memory, empty_cache

KINDS = list(
    product(
        ("shared", "axis", "direction"), ("none", "loop", "root"), ("symmetric", "mean", "relation", "none")
    )
)
ACTIVATIONS = ("none", "relu", "leaky_relu", "gelu", "tanh")


def layer_with_bias(*sizes, **options):
    layer = GridConv(*sizes, **options)
    nn.init.normal_(layer.bias)
    return layer


@pytest.mark.parametrize("number", range(len(KINDS)))
def test_every_kind_of_layer_equals_the_edge_lists(number, device):
    draw = random.Random(number)
    inputs, outputs = (draw.choice([1, 3, 4, 13, 16, 32, 40]) for _ in range(2))
    boundary = draw.choices(["open", "periodic"], k=3)
    layer = layer_with_bias(
        inputs, outputs, *KINDS[number], boundary, draw.choice([1, 2]), ACTIVATIONS[number % 5], device=device
    )
    extent = draw.choice([(4, 6, 8), (1, 7, 9), (5, 2, 3)])
    x = torch.randn(draw.choice([1, 3]), inputs, *extent, device=device)
    x = x.contiguous(memory_format=draw.choice([torch.contiguous_format, torch.channels_last_3d]))
    mask = draw.choice([None, torch.rand_like(x[:, 0]) < 0.8, torch.rand_like(x[0, 0]) < 0.8])
    if mask is not None:
        x.masked_fill_(~mask.unsqueeze(-4), torch.nan)
    before = x.clone()
    x.requires_grad_()
    assert_same_gradients(layer(x, mask), reference(layer, x, mask), [x, *layer.parameters()])
    torch.testing.assert_close(x, before, rtol=0, atol=0, equal_nan=True)


def test_a_layer_may_be_used_twice_and_its_output_changed_in_place(device):
    layer = layer_with_bias(5, 5, device=device)
    x, small = (
        torch.randn(2, 5, *extent, device=device, requires_grad=True) for extent in ((3, 4, 5), (2, 3, 2))
    )

    def network(apply):
        return apply(apply(x).add_(x).tanh_()) * apply(small).sum()

    assert_same_gradients(
        network(layer), network(lambda h: reference(layer, h)), [x, small, *layer.parameters()]
    )


def test_a_slice_with_a_results_strides_is_not_taken_for_one():
    wide, layer = GridConv(2, 4), GridConv(3, 2)
    with torch.no_grad():
        result = wide(torch.randn(2, 2, 3, 4, 4))
        result[:, 3], result[1] = torch.nan, torch.nan
        assert_near(layer(result[:1, :3]), reference(layer, result[:1, :3]))
        result = GridConv(2, 3)(torch.randn(1, 2, 3, 4, 5))
        result[..., 0] = torch.nan
        mask = result[:, 0].isfinite()
        assert_near(layer(result, mask), reference(layer, result, mask))


def test_odd_widths_pass_from_layer_to_layer_without_a_copy():
    first, second = GridConv(3, 21), GridConv(21, 1, weights="shared")
    with torch.no_grad():
        hidden = first(torch.randn(1, 3, 31, 37, 41))
        hidden.relu_()
        empty_cache()
        output = second(hidden)
        # What a pass has borrowed is idle after it.
        assert _memory.engine.idle_bytes() < hidden.numel()
        assert torch.equal(second(hidden.contiguous()), output)
        assert _memory.engine.idle_bytes() > 4 * hidden.numel()
    empty_cache()
    assert _memory.engine.idle_bytes() == 0


@pytest.mark.parametrize("how", ["autocast", "tensors", "module"])
def test_bfloat16(how, device):
    layer = layer_with_bias(7, 20, activation="gelu", device=device)
    x = torch.randn(
        2, 7, 4, 5, 6, device=device, dtype=torch.float32 if how == "autocast" else torch.bfloat16
    )
    layer = layer.bfloat16() if how == "module" else layer
    with torch.autocast(device.type, torch.bfloat16, enabled=how == "autocast"):
        output = layer(x.requires_grad_())
    assert output.dtype == torch.bfloat16
    assert_same_gradients(output, reference(layer, x), [x, *layer.parameters()], 2e-2)


def test_autocast_to_float16_computes_in_float32(device):
    layer, x = GridConv(3, 4, device=device), torch.randn(1, 3, 4, 5, 6, device=device).half()
    with torch.autocast(device.type, torch.float16):
        output = layer(x)
    assert_near(output, reference(layer, x))


@pytest.mark.parametrize(
    ("activation", "masked", "dtype"),
    [("none", False, torch.float32), ("gelu", True, torch.float32), ("relu", False, torch.bfloat16)],
)
def test_opcheck(activation, masked, dtype, device):
    layer = GridConv(3, 5, activation=activation, bias=masked, device=device)
    x = torch.randn(2, 3, 2, 4, 5, device=device, requires_grad=True)
    mask = torch.rand_like(x[:, 0]) < 0.8 if masked else None
    arguments = (x, layer.weight, layer.bias, mask, layer._options, dtype, True)
    torch.library.opcheck(torch.ops.anisogrid.grid_conv.default, arguments)
    output = layer(x, mask).detach()
    arguments = (output, x.detach(), layer.weight.detach(), mask, output, layer._options, dtype, masked)
    torch.library.opcheck(torch.ops.anisogrid.grid_conv_backward.default, arguments)


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.first = GridConv(3, 13, activation="gelu")
        self.middle = GridConv(13, 13, activation="relu")
        self.last = GridConv(13, 2, bias=False)

    def forward(self, x, mask):
        h = self.first(x, mask)
        return self.last(h + self.middle(self.middle(h, mask), mask))


def test_compiles_into_one_graph_for_any_extent(device):
    network = Residual().to(device)
    compiled = torch.compile(network, fullgraph=True, dynamic=True)
    for extent in ((4, 5, 6), (7, 9, 8)):
        x = torch.randn(2, 3, *extent, device=device, requires_grad=True)
        mask = torch.rand(extent, device=device) < 0.8
        assert_same_gradients(compiled(x, mask), network(x, mask), [x, *network.parameters()])


def test_compiles_under_autocast(device):
    layer, x = GridConv(3, 4, device=device), torch.randn(1, 3, 4, 5, 6, device=device, requires_grad=True)
    with torch.autocast(device.type, torch.bfloat16):
        outputs = torch.compile(layer, fullgraph=True, backend="aot_eager")(x), layer(x)
    assert outputs[0].dtype == torch.bfloat16
    assert_same_gradients(*outputs, [x, *layer.parameters()], 0)


def test_saved_tensors_may_be_moved_or_recomputed(device):
    network, x = Residual().to(device), torch.randn(1, 3, 3, 4, 5, device=device, requires_grad=True)
    with torch.autograd.graph.saved_tensors_hooks(
        lambda saved: saved.detach().contiguous(), lambda saved: saved
    ):
        moved = network(x, None)
    for output in (moved, checkpoint(network, x, None, use_reentrant=False)):
        assert_same_gradients(output, network(x, None), [x, *network.parameters()], 0)


def test_copies_and_pickles_compute_the_same():
    network, x = Residual(), torch.randn(1, 3, 3, 4, 5)
    file = io.BytesIO()
    torch.save((network, network.first(x).detach()), file)
    loaded, hidden = torch.load(io.BytesIO(file.getvalue()), weights_only=False)
    with torch.inference_mode():
        assert torch.equal(loaded.middle(hidden), network.middle(network.first(x)))
        assert torch.equal(copy.deepcopy(network)(x, None), network(x, None))


def test_threads_change_no_bit_and_may_share_a_layer():
    layer = GridConv(8, 16, activation="tanh")
    inputs = [torch.randn(1, 8, 9, 20 + i, 30, requires_grad=True) for i in range(8)]

    def gradients(x):
        return torch.autograd.grad(layer(x).sum(), [x, *layer.parameters()])

    with ThreadPoolExecutor(4) as pool:
        together = list(pool.map(gradients, inputs))
    threads = torch.get_num_threads()
    torch.set_num_threads(1)
    alone = list(map(gradients, inputs))
    torch.set_num_threads(threads)
    torch.testing.assert_close(together, alone, rtol=0, atol=0)


def test_it_runs_on_pytorchs_threads_and_in_a_data_loaders_workers():
    script = """
import os, torch
from anisogrid.torch import GridConv
torch.set_num_threads(1)
layer, x = GridConv(4, 16).requires_grad_(False), torch.randn(1, 4, 32, 32, 32)
count = lambda: len(os.listdir("/proc/self/task"))
layer(x)
alone = count()
torch.set_num_threads(3)
ready = count()
output = layer(x)
assert count() == ready + 2, (alone, ready, count())
x.exp()
assert count() == ready + 2
(loaded,) = torch.utils.data.DataLoader([x], None, collate_fn=layer, num_workers=1)
assert torch.equal(loaded, output)
"""
    done = subprocess.run(
        [sys.executable, "-c", script], capture_output=True, text=True, timeout=300, env=os.environ
    )
    assert done.returncode == 0 and "leak" not in done.stderr, done.stderr


def test_refusals_name_their_cause():
    layer, x = GridConv(3, 4), torch.randn(2, 3, 4, 5, 6)
    for error, words, call in [
        (anisogrid.InputError, "expected one of shared, axis, direction", lambda: GridConv(3, 4, "axes")),
        (anisogrid.InputError, "activation is", lambda: GridConv(3, 4, activation=nn.ReLU())),
        (anisogrid.InputError, "dilation is 0", lambda: GridConv(3, 4, dilation=0)),
        (ValueError, "one for each of z, y and x", lambda: GridConv(3, 4, boundary=["open"] * 2)),
        (ValueError, r"expected \(N, C, Z, Y, X\)", lambda: layer(x[0])),
        (ValueError, r"the input has the shape \(2, 2, 4, 5, 6\)", lambda: layer(x[:, :2])),
        (ValueError, "the mask has the shape", lambda: layer(x, x[:, :2])),
        (ValueError, "0 samples", lambda: layer(x[:0])),
        (TypeError, "the input is torch.float64", lambda: layer(x.double())),
        (NotImplementedError, "forward-mode", lambda: torch.func.jvp(torch.no_grad()(layer), (x,), (x,))),
        (AttributeError, "", lambda: setattr(layer, "dilation", 2)),
    ]:
        with pytest.raises(error, match=words or None):
            call()
    (slope,) = torch.autograd.grad(layer(x.requires_grad_()).sum(), x, create_graph=True)
    with pytest.raises(NotImplementedError, match="second derivative"):
        slope.square().sum().backward()
