"""The `power` fixture. pytest loads this module for every test suite, so it imports the rest of ampdiff on use."""

from typing import TYPE_CHECKING

import pytest

if TYPE_CHECKING:
    from ampdiff.pytest_plugin.power import Power


def pytest_addoption(parser: pytest.Parser) -> None:
    parser.getgroup("ampdiff").addoption(
        "--ampdiff-config", metavar="PATH", help="For the `power` fixture. Default: the nearest ampdiff.toml."
    )


@pytest.fixture
def power(request: pytest.FixtureRequest) -> "Power":
    """Measures the device: `with power.measure() as run: ...`, then `run.assert_below(mean_current="50 uA")`."""
    from ampdiff.project.project import Project
    from ampdiff.project.settings.location import find_config
    from ampdiff.pytest_plugin.power import Power

    config = request.config.getoption("--ampdiff-config") or find_config(request.path.parent)
    return Power(Project(config), request.node.name, request.node.user_properties)
