"""`python -m benchmarks [NAME...]` rewrites those sections of the manual's page, or all."""

import os
import platform
import re
import sys
from importlib import import_module
from pathlib import Path

from llvmlite.binding import get_host_cpu_name

HERE = Path(__file__).parent
PAGE = HERE.parent / "docs" / "benchmarks.md"


def section(name: str) -> str:
    benchmark = import_module(f"benchmarks.{name}")
    title, _, method = (benchmark.__doc__ or "").partition("\n")
    machine = f"{os.cpu_count()} cores ({get_host_cpu_name()}), {platform.system()}"
    origin = f"`python -m benchmarks {name}`, on {machine}, Python {platform.python_version()}:"
    lines = [f"## {title.rstrip('.')}", "", method.strip(), "", origin, ""]
    lines += ["| Case | Measured | Target | Met |", "|---|---|---|---|"]
    for row in benchmark.measure():
        verdict = f" {row.target} | {'yes' if row.met else '**no**'} " if row.target else " | "
        lines.append(f"| {row.case} | {row.measured} |{verdict}|")
        print(lines[-1], flush=True)
    return "\n".join([*lines, ""])


def sections() -> dict[str, str]:
    """The page's sections by the benchmark that wrote each, after its opening."""
    opening, *parts = re.split(r"\n(?=## )", PAGE.read_text(encoding="utf-8"))
    return {"": opening} | {
        re.findall(r"(?m)^`python -m benchmarks (\w+)`", p)[0]: p for p in parts
    }


def main() -> None:
    sources = {path.stem: path.read_bytes() for path in sorted(HERE.glob("*.py"))}
    every = [name for name, source in sources.items() if b"\ndef measure(" in source]
    for name in sys.argv[1:] or every:  # each is saved at once, so an interruption loses only one
        new = {name: section(name)}
        PAGE.write_text("\n".join((sections() | new).values()), encoding="utf-8")


if __name__ == "__main__":
    main()
