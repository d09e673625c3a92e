"""Runs a page's examples in a fresh folder, with whichever truefuse this Python has.

A `python` or `sh` block is run, a block with a title is written to that file, and the rest are
only shown. As a program it takes pages, and needs nothing but truefuse.
"""

import os
import re
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parents[1]
BLOCK = re.compile(r'^```(\w+)(?: title="([^"]+)")?\n(.*?)^```', re.MULTILINE | re.DOTALL)


def pages(root=ROOT):
    return [root / "README.md", *sorted((root / "docs").rglob("*.md"))]


def examples(page):
    return examples_in(page.read_text(encoding="utf-8"))


def examples_in(text):
    return [block for block in BLOCK.findall(text) if block[1] or block[0] in ("python", "sh")]


def run_examples(page, folder, root=ROOT):
    shutil.copytree(root / "examples", folder / "examples")
    script = ["import pathlib, subprocess", "names = {'__name__': 'example'}"]
    for language, title, text in examples(page):
        if title:
            script.append(f"pathlib.Path({title!r}).write_text({text!r}, encoding='utf-8')")
        elif language == "sh":
            script.append(
                f"subprocess.run(['bash', '-eo', 'pipefail', '-c', {text!r}], check=True)"
            )
        else:
            script.append(f"exec({text!r}, names)")
    path = f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"
    done = subprocess.run(
        [sys.executable, "-c", "\n".join(script)],
        cwd=folder,
        env=os.environ | {"PATH": path},
        stdin=subprocess.DEVNULL,
        capture_output=True,
        text=True,
        timeout=400,
    )
    assert done.returncode == 0, f"{page}:\n{done.stderr[-3000:]}"


if __name__ == "__main__":
    for name in sys.argv[1:]:
        with tempfile.TemporaryDirectory() as scratch:
            run_examples(Path(name), Path(scratch))
        print(f"The examples of {name} run under {sys.prefix}")
