"""Config text that is hostile to the TOML parser, or saved in an unusual way."""

import h5py
import numpy as np
import pytest

DOTS = "k." * 60_000 + "k"
DEEP = {
    "key": f"{DOTS} = 1",
    "spaced": '"k" . ' * 60_000 + "k = 1",
    "header": f"[{DOTS}]",
    "list of tables": f"[[{DOTS}]]",
    "inline": f"k = {{ {DOTS} = 1 }}",
    "inline in inline": "k = " + ("{ " + "k." * 20 + "k = ") * 250 + "1" + " }" * 250,
    "lists": "k = " + "[" * 60_000 + "]" * 60_000,
    "after quotes": f'k = [\'\'\'a\'\'\'\', """b\\""""", \'c\\\', "#", {{ {DOTS} = 1 }}]',
}


@pytest.mark.parametrize("kind", DEEP)
def test_deep_nesting_is_refused_with_its_line(desk, kind):
    (desk / "c.toml").write_text(f"# it's deep\n{DEEP[kind]}\n")
    for command in (("train", "-o", "run"), ("sweep", "-o", "run"), ("bench",), ("explain",)):
        assert "c.toml:2: dots and brackets nest over 32" in desk.refusal(*command, "c.toml")


def test_deep_nesting_is_refused_in_an_override_and_in_a_model(desk):
    desk.labelled("a.h5")
    desk.train()
    for word in (f"train.steps={{{DOTS}=1}}", f"train.steps=1\n{DOTS}=1", "train.steps=1\ntrain.batch=2"):
        assert "must be a whole number" in desk.refusal("train", "c.toml", "-o", "x", "--set", word)
    assert len(desk.refusal("train", "c.toml", "-o", "x", "--set", f"{DOTS}=1")) < 300
    with h5py.File(desk / "run/model.h5", "r+") as model:
        del model["config"]
        model["config"] = np.array([DEEP["key"]], "S")
    assert "nest over 32" in desk.refusal("evaluate", "run/model.h5", "a.h5")


def test_very_many_keys_are_refused(desk):
    (desk / "c.toml").write_text("".join(f"k{i}.a = 1\nk{i}.b = 1\n" for i in range(200_000)))
    assert "c.toml:10001: it has over 10000 keys" in desk.refusal("bench", "c.toml")


def test_dots_in_names_comments_and_numbers_are_not_nesting(desk):
    name = "a" + ".[" * 50 + ".h5"
    desk.labelled(name)
    config = desk / desk.config({"train": name})
    config.write_text(f"# {'.' * 99}\n{config.read_text()}\n[sweep]\ntrain.clip = {[0.5] * 99}\n")
    desk.run("train", config, "-o", "run")
    desk.run("train", config, "-o", "again", "--set", f"data.train={'./' * 50}{name}")
