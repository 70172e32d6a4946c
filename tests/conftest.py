"""Fixtures for what a plain clone lacks. Tests that need it skip, except in CI, where a skip is a failure."""

import os
import shutil
from pathlib import Path

import pytest

ROOT = Path(__file__).resolve().parent.parent


@pytest.fixture(scope="session")
def shared():
    """The folder of real speech, music and benchmark scripts beside the clone."""
    folder = ROOT.parent / "shared"
    if not (folder / "data").is_dir():
        pytest.skip("needs ../shared")
    return folder


@pytest.fixture(scope="session")
def need():
    """`need("sox", "compute-mfcc-feats")` skips unless those programs are on PATH."""

    def check(*programs):
        for program in programs:
            if not shutil.which(program):
                pytest.skip(f"needs {program}")

    return check


def pytest_sessionfinish(session):
    if os.environ.get("NMFFRONT_FORBID_SKIPS") and session.config.pluginmanager.get_plugin("terminalreporter").stats.get(
        "skipped"
    ):
        session.exitstatus = pytest.ExitCode.TESTS_FAILED
