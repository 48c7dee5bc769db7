"""`explain` shows the graph, and the kernel that each node went into."""

MODEL = {"channels": [8, 8], "residual": True, "activation": "gelu"}
SIZES = ("--inputs", 4, "--outputs", 8, "--shape", "6,6,6")


def test_each_node_of_a_step_is_in_one_kernel(desk):
    plan = desk.json("explain", desk.config(model=MODEL), *SIZES)
    nodes = plan["nodes"]
    assert [(node["kind"], node["inputs"], node["channels"], node["layer"]) for node in nodes[:7]] == [
        ("input", [], 4, None),
        ("stencil", [0], 8, 0),
        ("gelu", [1], 8, None),
        ("stencil", [2], 8, 1),
        ("gelu", [3], 8, None),
        ("add", [4, 2], 8, None),
        ("stencil", [5], 8, 2),
    ]
    assert [row["nodes"] for row in plan["kernels"] if row["kernel"] == "forward"] == [[1, 2], [3, 4, 5], [6]]
    fused = sorted(number for row in plan["kernels"] for number in row["nodes"])
    assert fused == [number for number, node in enumerate(nodes) if node["inputs"]]
    assert [node["gradient_of"] for node in nodes if node["kind"] == "stencil backward"] == [6, 3, 1]
