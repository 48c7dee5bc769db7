"""GridConv layers that equal PyG's."""

from typing import Any

import torch
from torch import Tensor, nn

from ._conv import GridConv

# The weight, as (matrices, in, out); the bias; and GridConv's options.
_Translation = tuple[Tensor, Tensor | None, dict[str, Any]]


def _require(conv: Any, name: str, *allowed: object) -> None:
    if getattr(conv, name) not in allowed:
        raise ValueError(
            f"GridConv cannot equal a {type(conv).__name__} with {name}={getattr(conv, name)!r}; "
            f"expected {' or '.join(map(repr, allowed))}"
        )


def _from_gcn(conv: Any) -> _Translation:
    _require(conv, "improved", False)
    _require(conv, "aggr", "add", "sum")
    options = {
        "weights": "shared",
        "self_term": "loop" if conv.normalize and conv.add_self_loops else "none",
        "norm": "symmetric" if conv.normalize else "none",
    }
    return conv.lin.weight.T[None], conv.bias, options


def _from_sage(conv: Any) -> _Translation:
    _require(conv, "normalize", False)
    _require(conv, "project", False)
    _require(conv, "aggr", "mean", "add", "sum")
    linears = [conv.lin_l, conv.lin_r] if conv.root_weight else [conv.lin_l]
    options = {
        "weights": "shared",
        "self_term": "root" if conv.root_weight else "none",
        "norm": "mean" if conv.aggr == "mean" else "none",
    }
    return torch.stack([linear.weight.T for linear in linears]), conv.lin_l.bias, options


def _from_rgcn(conv: Any) -> _Translation:
    _require(conv, "num_relations", 1, 3, 6)
    _require(conv, "aggr", "mean", "add", "sum")
    _require(conv, "flow", "source_to_target")
    weight = conv.weight
    if conv.num_bases is not None:
        weight = torch.tensordot(conv.comp, weight, 1)
    elif conv.num_blocks is not None:
        weight = torch.stack([torch.block_diag(*blocks) for blocks in weight])
    options = {
        "weights": {1: "shared", 3: "axis", 6: "direction"}[conv.num_relations],
        "self_term": "none" if conv.root is None else "root",
        "norm": "relation" if conv.aggr == "mean" else "none",
    }
    return weight if conv.root is None else torch.cat([weight, conv.root[None]]), conv.bias, options


@torch.no_grad()
def from_pyg(conv: nn.Module, **options: Any) -> GridConv:
    """A layer that computes on a grid what a PyG layer does on its graph, with a copy of the weights.

    Args:
        conv: a GCNConv, SAGEConv or RGCNConv. The relations of an RGCNConv are the three axes z, y and x,
            or the six neighbours that a voxel reads: z-, z+, y-, y+, x- and x+.
        options: GridConv's ``boundary``, ``dilation`` and ``activation``.

    Raises:
        ValueError: for an option of the PyG layer that GridConv does not have.
    """
    from torch_geometric.nn import FastRGCNConv, GCNConv, RGCNConv, SAGEConv

    # By the exact class, since a derived one may compute anything.
    translations = {GCNConv: _from_gcn, SAGEConv: _from_sage, RGCNConv: _from_rgcn, FastRGCNConv: _from_rgcn}
    if type(conv) not in translations:
        raise TypeError(f"expected a GCNConv, SAGEConv or RGCNConv, not a {type(conv).__name__}")
    if any(map(nn.parameter.is_lazy, conv.parameters())):
        raise ValueError(f"this {type(conv).__name__} has no weights yet; call it once first")
    weight, bias, own = translations[type(conv)](conv)
    _, inputs, outputs = weight.shape
    layer = GridConv(inputs, outputs, bias=bias is not None, device=weight.device, **own, **options)
    layer.load_state_dict({"weight": weight} if bias is None else {"weight": weight, "bias": bias})
    return layer
