import signal

import pytest

# A shell starts a background job with Ctrl-C ignored, and one test sends it.
signal.signal(signal.SIGINT, signal.default_int_handler)

FIGURES = pytest.StashKey[list]()


def pytest_addoption(parser):
    parser.addoption("--short", action="store_true", help="Play 3 goals in place of 20.")
    parser.addoption("--bundle", default="compact", help="The bundle to test.")


@pytest.fixture(scope="session")
def bundle(request):
    return request.config.getoption("--bundle")


@pytest.fixture
def report(request):
    """Prints a line after the tests."""
    return request.config.stash.setdefault(FIGURES, []).append


def pytest_terminal_summary(terminalreporter, config):
    for line in config.stash.get(FIGURES, []):
        terminalreporter.write_line(line)
