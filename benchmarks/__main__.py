"""`python -m benchmarks [NAME...]` prints the tables; with no name it rewrites the manual's."""

import os
import platform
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
    sections = [section(name) for name in sys.argv[1:] or every]
    if not sys.argv[1:]:
        machine = f"{os.cpu_count()} cores ({get_host_cpu_name()}), {platform.system()}"
        head = (
            "# Benchmarks\n\n"
            "`python -m benchmarks` writes this page, in one run, after "
            '`pip install ".[bench]"`.\n'
            f"It was measured on {machine}, Python {platform.python_version()}.\n"
        )
        PAGE.write_text("\n".join([head, *sections]))


if __name__ == "__main__":
    main()
