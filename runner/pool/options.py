"""What the command line says of how to run. It overrides matrix.yaml and the cases' headers."""

from msgspec import Struct

from runner.model.axes import BackendName


class Options(Struct, frozen=True, kw_only=True):
    backend: BackendName | None = None
    """None is `auto`."""
    jobs: int | None = None
    repeat: int | None = None
    timeout: float | None = None
    fresh: bool = False
    fork: bool = True
    keep_files: bool = False
    budget: int | None = None
