"""Measures the runner, beside tox with tox-uv. docs/performance.md has the method."""
