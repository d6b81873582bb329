import gc
import os
import shutil
from pathlib import Path

import pytest
from hypothesis import HealthCheck, settings

settings.register_profile(
    "quick",
    derandomize=True,
    max_examples=40,
    deadline=None,
    database=None,
    suppress_health_check=list(HealthCheck),
)
settings.load_profile("quick")

REFERENCE = Path(__file__).parents[2] / "shared"


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What the tests import is never garbage, and each worker would search it for cycles again and again."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.fixture(autouse=True)
def home(tmp_path_factory, monkeypatch):
    """Each test has its own home folder, and so its own recorders, locks and approvals."""
    folder = tmp_path_factory.mktemp("home")
    monkeypatch.setenv("HOME", str(folder))
    monkeypatch.setenv("USERPROFILE", str(folder))
    monkeypatch.setenv("MPLCONFIGDIR", str(tmp_path_factory.getbasetemp() / "matplotlib"))
    # No test reaches a public host, and each HTTP client would spend 60 ms on loading the public authorities.
    monkeypatch.delenv("SSL_CERT_FILE", raising=False)
    monkeypatch.setenv("SSL_CERT_DIR", str(folder))
    return folder


def _reference(name):
    if not (REFERENCE / name).is_dir():
        pytest.skip(f"third-party reference data ({name}) is not beside this checkout")
    return REFERENCE / name


@pytest.fixture(scope="session")
def traces():
    """Real captures, with `expected.json`."""
    return _reference("traces")


@pytest.fixture(scope="session")
def vectors():
    """Protocol test vectors."""
    return _reference("devices/vectors")


@pytest.fixture(scope="session")
def program():
    """Finds an outside program. Without it the test skips, unless AMPDIFF_TEST_NO_SKIP is set, as in CI."""

    def find(name):
        path = shutil.which(name, path=os.environ["PATH"] + os.pathsep + "/usr/sbin")
        if path is None:
            stop = pytest.fail if os.environ.get("AMPDIFF_TEST_NO_SKIP") else pytest.skip
            stop(f"{name} is not installed")
        return path

    return find


@pytest.fixture
def bench(tmp_path, home):
    """A project folder to `configure`. Its recorders are ended afterwards."""
    from support.bench import Workbench, end_recorders

    folder = tmp_path / "project"
    folder.mkdir()
    yield Workbench(folder)
    end_recorders()


@pytest.fixture
def anyio_backend():
    return "asyncio"
