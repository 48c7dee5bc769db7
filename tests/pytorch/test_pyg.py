from itertools import pairwise

import pytest
import torch
from edge_lists import as_grid, as_nodes, assert_near, assert_same_gradients, edges_of
from torch import nn
from torch_geometric.nn import GATConv, GCNConv, RGCNConv, SAGEConv

from anisogrid.torch import from_pyg


def apply(conv, nodes, edges):
    relations = [edges[2] * conv.num_relations // 6] if isinstance(conv, RGCNConv) else []
    return conv(nodes, edges[:2], *relations)


@pytest.mark.parametrize(
    ("kind", "options"),
    [
        (GCNConv, {}),
        (GCNConv, {"add_self_loops": False, "bias": False}),
        (GCNConv, {"normalize": False}),
        (SAGEConv, {}),
        (SAGEConv, {"aggr": "sum", "root_weight": False}),
        (RGCNConv, {"num_relations": 3}),
        (RGCNConv, {"num_relations": 3, "num_bases": 2, "aggr": "add"}),
        (RGCNConv, {"num_relations": 6, "num_blocks": 2, "root_weight": False}),
        (RGCNConv, {"num_relations": 1}),
    ],
)
def test_a_layer_from_pyg_equals_it(kind, options, device):
    conv = kind(6, 10, **options).to(device)
    for parameter in conv.parameters():
        nn.init.normal_(parameter)
    x = torch.randn(2, 6, 4, 5, 7, device=device, requires_grad=True)
    mask = torch.rand_like(x[:, 0]) < 0.8
    expected = as_grid(apply(conv, as_nodes(x), edges_of(mask, (False, True, False))), x) * mask[:, None]
    assert_same_gradients(from_pyg(conv, boundary=("open", "periodic", "open"))(x, mask), expected, [x])


@pytest.mark.parametrize("make", [GCNConv, SAGEConv, lambda i, o: RGCNConv(i, o, 3)])
def test_training_with_adam_follows_pygs(make):
    convs = nn.ModuleList(make(i, o) for i, o in pairwise((4, 32, 32, 32, 4)))
    ours = nn.Sequential(*(from_pyg(conv, activation="relu") for conv in convs[:-1]), from_pyg(convs[-1]))
    x = torch.randn(1, 4, 7, 12, 9)
    labels, edges = x.roll(1, 2).argmax(1), edges_of(torch.ones(1, 7, 12, 9, dtype=torch.bool))

    def theirs(x):
        h = as_nodes(x)
        for depth, conv in enumerate(convs):
            h = apply(conv, h.relu() if depth else h, edges)
        return as_grid(h, x)

    for network, module in ((ours, ours), (theirs, convs)):
        optimizer = torch.optim.Adam(module.parameters())
        for _ in range(10):
            optimizer.zero_grad()
            nn.functional.cross_entropy(network(x), labels).backward()
            optimizer.step()
    assert_near(ours(x), theirs(x), 1e-4)


def test_what_has_no_equal_is_refused():
    for conv, words in [
        (GCNConv(2, 3, improved=True), "improved=True"),
        (GCNConv(-1, 3), "no weights yet"),
        (SAGEConv(2, 3, aggr="max"), "aggr='max'"),
        (SAGEConv(2, 3, normalize=True), "normalize=True"),
        (RGCNConv(2, 3, 4), "num_relations=4"),
        (GATConv(2, 3), "not a GATConv"),
    ]:
        with pytest.raises((ValueError, TypeError), match=words):
            from_pyg(conv)
