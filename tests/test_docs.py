"""The examples of the README and the manual: today's, and those of each release."""

import io
import re
import subprocess
import tarfile
from pathlib import Path

import pytest
from manual import BLOCK, ROOT, examples, examples_in, pages, run_examples

from truefuse.simulation.scenario.loading import load_scenario, read_toml
from truefuse.simulation.scenario.methods import build_methods
from truefuse.simulation.scenario.setting import draw_setting

RELEASES = {"0.2.0": "9ae8c90", "0.1.0": "9b768f5"}


def git(*arguments):
    return subprocess.run(["git", "-C", ROOT, *arguments], capture_output=True, check=True).stdout


def released_files(commit):
    paths = "README.md", "docs/*.md", "examples"
    archive = git("-c", "core.autocrlf=false", "archive", commit, *paths)
    with tarfile.open(fileobj=io.BytesIO(archive)) as tar:
        return {member.name: tar.extractfile(member).read() for member in tar if member.isfile()}


def steps_of(page, files):
    """What a page runs: its blocks, and the files in examples/ that they name."""
    blocks = examples_in(files[page].decode())
    named = re.findall(r"examples/[\w.-]+", "\n".join(text for _, _, text in blocks))
    return {*blocks, *(files.get(name) for name in named)}


def released_pages():
    """But for those whose every step also runs in one page of a later manual."""
    paths = [*pages(), *filter(Path.is_file, (ROOT / "examples").iterdir())]
    today = {path.relative_to(ROOT).as_posix(): path.read_bytes() for path in paths}
    covered = [steps_of(page, today) for page in today if page.endswith(".md")]
    for version, commit in RELEASES.items():
        try:
            files = released_files(commit)
        except (OSError, subprocess.CalledProcessError):
            no_history = pytest.mark.skip(reason=f"needs a clone that has the commit {commit}")
            yield pytest.param({}, "", marks=no_history, id=version)
            continue
        for page in [name for name in files if name.endswith(".md")]:
            steps = steps_of(page, files)
            if not any(steps <= others for others in covered):
                covered.append(steps)
                yield pytest.param(files, page, id=f"{version}-{page.removeprefix('docs/')}")


def name_of(page):
    return page.relative_to(ROOT).as_posix().removeprefix("docs/")


@pytest.mark.slow
@pytest.mark.parametrize("page", [*filter(examples, pages())], ids=name_of)
def test_the_examples_run(page, tmp_path):
    run_examples(page, tmp_path)


@pytest.mark.slow
@pytest.mark.parametrize(("files", "page"), list(released_pages()))
def test_the_released_examples_still_run(files, page, tmp_path):
    for name, content in files.items():
        (tmp_path / name).parent.mkdir(parents=True, exist_ok=True)
        (tmp_path / name).write_bytes(content)
    run_examples(tmp_path / page, tmp_path / "run", root=tmp_path)


@pytest.mark.parametrize("path", sorted((ROOT / "examples").glob("*.toml")), ids=name_of)
def test_the_example_scenarios_can_be_set_up(path):
    given = read_toml(path)
    given.pop("sweep", None)
    scenario = load_scenario(given, path.parent)
    assert len(build_methods(scenario, draw_setting(scenario))) == len(given["method"])


@pytest.mark.parametrize("page", pages(), ids=name_of)
def test_the_links_lead_somewhere(page):
    prose = BLOCK.sub("", page.read_text(encoding="utf-8"))
    targets = re.findall(r"\]\((?!https?:)([^)#]+)", prose)
    assert [target for target in targets if not (page.parent / target).exists()] == []
