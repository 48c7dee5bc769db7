"""What a model file gives away, and what damage to one does."""

import re
import shutil
from pathlib import Path

import h5py
import numpy as np
import pytest

FORMAT_1 = Path(__file__).parent / "format1"


def flipped(content, at, bit):
    return content[:at] + bytes([content[at] ^ 1 << bit]) + content[at + 1 :]


def assert_no_silent_change(desk, content, places):
    def outcome(model):
        (desk / "m.h5").write_bytes(model)
        process = desk.start("evaluate", "m.h5", "b.h5", "--json", "--threads", "1")
        scores, _ = process.communicate(timeout=60)
        return scores if process.returncode == 0 else None

    sound = outcome(content)
    outcomes = {place: outcome(flipped(content, *place)) for place in places}
    assert sound is not None
    assert [place for place, scores in outcomes.items() if scores not in (None, sound)] == []
    assert None in outcomes.values()


def test_no_flipped_bit_changes_a_model_silently_even_after_h5py_has_written_to_it(desk):
    desk.labelled("b.h5")
    desk.train(data={"task": "regress", "train": "b.h5"}, model={"channels": []})
    with h5py.File(desk / "run/model.h5", "r+") as model:
        model["layers/0/bias"][...] = 0.5
    content = (desk / "run/model.h5").read_bytes()
    # The old indexes of groups and chunks have no checksums.
    assert b"TREE" not in content
    assert b"SNOD" not in content
    used = np.flatnonzero(np.frombuffer(content, "u1"))
    assert_no_silent_change(desk, content, [(at, at % 8) for at in desk.random.choice(used, 60).tolist()])


def test_no_flipped_bit_in_the_indexes_or_types_of_format_1_changes_it_silently(desk):
    shutil.copy(FORMAT_1 / "b.h5", desk.folder)
    content = (FORMAT_1 / "gcn_regress.h5").read_bytes()
    # The last index is that of the last bias. After its header come a key and the address of the values.
    index = content.rindex(b"TREE\x01")
    entry_count, filter_mask, position, address = index + 6, index + 28, index + 32, index + 48
    places = [(entry_count, 0), (filter_mask, 0), (position, 0)]
    places += [(address + bit // 8, bit % 8) for bit in range(16)]
    float32 = [found.start() for found in re.finditer(b"\x11\x20\x1f\x00\x04\x00\x00\x00", content)][-1]
    places += [(float32 + offset, 0) for offset in (0, 1, 15, 16)]  # class, byte order, mantissa, bias
    assert_no_silent_change(desk, content, places)


def test_a_checkpoint_that_has_lost_an_array_is_refused(desk):
    for name in ("a.h5", "b.h5", "gcn_regress.toml"):
        shutil.copy(FORMAT_1 / name, desk.folder)
    content = (FORMAT_1 / "gcn_regress_checkpoint.h5").read_bytes()
    (desk / "run").mkdir()
    (desk / "run/checkpoint.h5").write_bytes(flipped(content, content.rindex(b"TREE\x01") + 6, 0))
    assert "may be damaged" in desk.refusal("train", "gcn_regress.toml", "-o", "run", "--resume")


def test_a_model_holds_no_names_of_files_or_folders(desk):
    for name in ("secret_ward/secret_1.h5", "secret_ward/secret_2.h5"):
        desk.labelled(name)
    data = {"train": "secret_ward/secret_1.h5", "validation": str(desk / "secret_ward/*2.h5")}
    desk.train("secret_start", data=data)
    desk.train(data=data, train={"start_from": "secret_start/model.h5", "validate_every": 1, "patience": 5})
    content = (desk / "run/model.h5").read_bytes()
    assert b"secret" not in content
    assert b".h5" not in content
    desk.run("evaluate", "run/model.h5", "secret_ward")


@pytest.mark.parametrize(
    "mask", ["FOLDER/secret/{stem}.h5:/inside", "secret/{stem}.h5:/inside", "secret/a.h5:/inside"]
)
def test_a_file_beside_is_remembered_by_the_run_and_not_by_the_model(desk, mask):
    truth = desk.labelled("a.h5")["label"]
    desk.write("secret/a.h5", inside=truth > 0)
    desk.write("a_labels.h5", label=truth)
    mask = mask.replace("FOLDER", str(desk.folder))
    desk.train(data={"mask": mask, "target": "{stem}_labels.h5"})
    assert b"secret" not in (desk / "run/model.h5").read_bytes()
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    assert scores["voxels"] == np.sum(truth > 0)

    shutil.copy(desk / "run/model.h5", desk / "handed_on.h5")
    assert "--set data.mask=FILE:/inside" in desk.refusal("evaluate", "handed_on.h5", "a.h5")
    named = desk.json("evaluate", "handed_on.h5", "a.h5", "--set", f"data.mask={mask}")
    assert named["confusion"] == scores["confusion"]


def test_a_name_beside_the_stem_is_withheld_too(desk):
    desk.write("a_secret.h5", raw=desk.labelled("a.h5")["raw"] * 2)
    desk.train(data={"input": "{stem}_secret.h5"})
    assert b"secret" not in (desk / "run/model.h5").read_bytes()
    scores = desk.json("evaluate", "run/model.h5", "a.h5")
    shutil.copy(desk / "run/model.h5", desk / "handed_on.h5")
    assert "--set data.input=FILE," in desk.refusal("evaluate", "handed_on.h5", "a.h5")
    named = desk.json("evaluate", "handed_on.h5", "a.h5", "--set", "data.input={stem}_secret.h5")
    assert named["confusion"] == scores["confusion"]
