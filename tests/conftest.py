import compileall
import gc
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

SHARED_DATA = Path(__file__).resolve().parents[2] / "shared" / "data"


def pytest_addoption(parser):
    parser.addoption(
        "--no-skips", action="store_true", help="Fail where a data set or a program is missing."
    )


def pytest_sessionstart(session):
    """Under PYTHONDONTWRITEBYTECODE, each process that a test starts would compile the source."""
    if not hasattr(session.config, "workerinput"):
        compileall.compile_dir(Path(__file__).parents[1] / "src", quiet=2)


def pytest_collection_finish():
    """The garbage collector would otherwise walk every test and module again and again."""
    gc.freeze()


def fail_if_skipped(report, config):
    if config.getoption("--no-skips") and report.skipped and not hasattr(report, "wasxfail"):
        report.outcome, report.longrepr = "failed", f"--no-skips: {report.longrepr[-1]}"
    return report


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_runtest_makereport(item):
    return fail_if_skipped((yield), item.config)


@pytest.hookimpl(wrapper=True, tryfirst=True)
def pytest_make_collect_report(collector):
    return fail_if_skipped((yield), collector.config)


@pytest.fixture(scope="session")
def shared_data():
    """The folder of real sensor logs, which is not part of the project."""
    if not SHARED_DATA.is_dir():
        pytest.skip("the real sensor logs are not beside the checkout")
    return SHARED_DATA


@pytest.fixture(scope="session")
def cli():
    """Run the command as a user would."""

    def run(*arguments, **keywords):
        command = [sys.executable, "-m", "truefuse", *map(str, arguments)]
        keywords.setdefault("encoding", "utf-8")
        return subprocess.run(command, capture_output=True, timeout=300, **keywords)

    return run


@pytest.fixture
def browser_page():
    chromium = os.environ.get("CHROMIUM") or shutil.which("chromium")
    if not chromium:
        pytest.skip("Chromium is not installed")
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=chromium)
        yield browser.new_page()
        browser.close()
