"""Whole exports, checked as a new user would check them."""

import json
from pathlib import Path

import pandas as pd
import pytest

import truefuse

CASES = sorted((Path(__file__).parent / "exports").iterdir())


@pytest.mark.parametrize("with_options", [True, False])
@pytest.mark.parametrize("folder", CASES, ids=lambda folder: folder.name)
def test_an_export_gives_its_answer(folder, with_options):
    case = json.loads((folder / "case.json").read_text())
    files = [folder / word for word in case["args"] if (folder / word.strip("*")).is_file()]
    words = case["args"][len(files) :] * with_options
    options = {flag[2:]: value for flag, value in zip(words[::2], words[1::2], strict=True)}
    result = truefuse.check(files, **options)
    faulty = result.nodes[result.nodes.verdict == "faulty"]
    assert sorted(faulty.node) == case["faulty"]
    assert "quantity" not in case or set(faulty.quantity) == {case["quantity"]}
    if "episode" in case:
        node, start, end = case["episode"]
        start, end = pd.to_datetime([start, end], utc=True)
        own = result.episodes[result.episodes.node == node]
        assert (own.end.clip(upper=end) - own.start.clip(lower=start)).max() > 0.7 * (end - start)


@pytest.mark.slow
def test_the_mast_given_only_its_file(shared_data):
    result = truefuse.check(shared_data / "mast" / "logger.dat.gz").to_dict()
    faulty = {device["device"] for device in result["devices"] if device["verdict"] == "faulty"}
    assert faulty == {"Spd80mS", "Dir58mS", "Dir78mS"}
    assert [own["quantity"] for own in result["quantities"] if own["kind"] == "angle"] == ["Dir"]
