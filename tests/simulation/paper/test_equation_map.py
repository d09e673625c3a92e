import re
from pathlib import Path

import truefuse

PAGE = Path(__file__).parents[3] / "docs" / "paper.md"


def test_the_manual_names_code_that_exists():
    table = PAGE.read_text(encoding="utf-8").partition("## From equation to code")[2]
    places = re.findall(r"`(\w+)` in `([\w/]+\.py)`", table)
    assert len(places) >= 15
    for name, path in places:
        source = (Path(truefuse.__file__).parent / path).read_text(encoding="utf-8")
        assert re.search(rf"\b(def|class) {name}\b", source), f"{path} has no {name}"
