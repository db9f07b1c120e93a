"""A pytest plugin that ends the output with one plain line: "N passed, N failed"."""

import pytest


def pytest_unconfigure(config: pytest.Config) -> None:
    reporter = config.pluginmanager.get_plugin("terminalreporter")
    if reporter is None or not reporter.stats:
        return
    passed, failed, errors = (len(reporter.stats.get(k, [])) for k in ("passed", "failed", "error"))
    print(f"{passed} passed, {failed + errors} failed")
