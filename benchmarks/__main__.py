"""`python -m benchmarks [NAME...]` rewrites those sections of the manual's page, or all."""

import os
import platform
import re
import sys
from importlib import import_module
from pathlib import Path

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def section(name: str) -> str:
    benchmark = import_module(f"benchmarks.{name}")
    title, _, method = (benchmark.__doc__ or "").partition("\n")
    rows = [
        f"| {row.case} | {row.measured} | {row.target} | {'yes' if row.met else '**no**'} |"
        if row.target
        else f"| {row.case} | {row.measured} | | |"
        for row in benchmark.measure()
    ]
    head = ["| Case | Measured | Target | Met |", "|---|---|---|---|"]
    text = "\n".join([f"## {title.rstrip('.')}", "", method.strip(), "", *head, *rows, ""])
    print(text, flush=True)
    return text


def main() -> None:
    from llvmlite.binding import get_host_cpu_name

    every = [
        path.stem for path in sorted(HERE.glob("*.py")) if "\ndef measure(" in path.read_text()
    ]
    kept = re.findall(r"^## .*?(?=\n## |\Z)", PAGE.read_text(), re.M | re.S) if sys.argv[1:] else []
    by_title = {
        text.partition("\n")[0]: text for text in [*kept, *map(section, sys.argv[1:] or every)]
    }
    machine = f"{os.cpu_count()} cores ({get_host_cpu_name()}), {platform.system()}"
    head = (
        "# Benchmarks\n\n"
        '`python -m benchmarks [NAME...]` writes this page, after `pip install ".[bench]"`. Each\n'
        f"section is one run, peers included, on {machine}, Python {platform.python_version()}.\n"
        "Times vary on a shared machine; the ratios vary less.\n"
    )
    PAGE.write_text("\n".join([head, *by_title.values()]))


if __name__ == "__main__":
    main()
