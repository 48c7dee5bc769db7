"""The layer over explicit edges and in float64, straight from docs/model.md."""

import torch
from torch.nn import functional


def edges_of(present, periodic=(False,) * 3, dilation=1):
    """The source, the target and the tap of each edge, given an (N, Z, Y, X) mask."""
    numbers = torch.arange(present.numel(), device=present.device).view(present.shape)
    edges = [numbers.new_empty(3, 0)]
    for tap in range(6):
        axis, step = 1 + tap // 2, dilation if tap % 2 else -dilation
        length = present.shape[axis]
        for position in range(length if length > 1 else 0):
            if periodic[axis - 1] or 0 <= position + step < length:
                source, target = (
                    numbers.select(axis, (position + step) % length),
                    numbers.select(axis, position),
                )
                edges.append(torch.stack([source, target, torch.full_like(source, tap)]).flatten(1))
    edges = torch.cat(edges, 1)
    return edges[:, present.flatten()[edges[:2]].all(0)]


def as_nodes(x):
    return x.movedim(1, -1).flatten(0, 3)


def as_grid(nodes, like):
    return nodes.view(len(like), *like.shape[2:], -1).movedim(-1, 1)


def reference(layer, x, mask=None):
    present = torch.ones_like(x[:, 0], dtype=torch.bool) if mask is None else mask.expand_as(x[:, 0])
    inside = present.flatten()[:, None]
    h, weight = torch.where(inside, as_nodes(x), 0).double(), layer.weight.double()
    source, target, tap = edges_of(present, [word == "periodic" for word in layer.boundary], layer.dilation)
    matrix = tap // {"shared": 6, "axis": 2, "direction": 1}[layer.weights]
    if layer.self_term == "loop":
        loops = inside.nonzero()[:, 0]
        source, target = torch.cat([source, loops]), torch.cat([target, loops])
        matrix = torch.cat([matrix, torch.full_like(loops, len(weight) - 1)])
    group = target * 7 + matrix if layer.norm == "relation" else target
    degree = torch.bincount(group, minlength=len(h)).double()
    share = (degree[target] * degree[source]).rsqrt() if layer.norm == "symmetric" else 1 / degree[group]
    messages = torch.einsum("vi,mio->mvo", h, weight)[matrix, source]
    messages = messages if layer.norm == "none" else messages * share[:, None]
    out = h.new_zeros(len(h), layer.out_channels).index_add(0, target, messages)
    out = out + h @ weight[-1] if layer.self_term == "root" else out
    out = out if layer.bias is None else out + layer.bias
    out = out if layer.activation == "none" else getattr(functional, layer.activation)(out)
    return as_grid(out * inside, x)


def assert_near(actual, expected, tolerance=1e-5):
    """Relative to the largest value."""
    allowed = tolerance * max(expected.abs().max().item(), 0.01)
    torch.testing.assert_close(actual.double(), expected.double(), rtol=0, atol=allowed)


def assert_same_gradients(actual, expected, tensors, tolerance=1e-5):
    assert_near(actual, expected, tolerance)
    direction = torch.randn_like(actual)
    theirs = torch.autograd.grad(expected, tensors, direction.to(expected.dtype))
    for ours, other in zip(torch.autograd.grad(actual, tensors, direction), theirs, strict=True):
        assert_near(ours, other, tolerance)
