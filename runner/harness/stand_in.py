"""Makes `tensorflow-cpu` answer to the name `tensorflow` in the metadata of installed packages.

We install the smaller wheel where the user would have the usual one. Without this, code that asks
`importlib.metadata` or `pkg_resources` for `tensorflow` would fail here, and not at home.
"""

from __future__ import annotations

import os
import sys
import sysconfig

_STAND_IN = "tensorflow_cpu-"
_ENDING = ".dist-info"


def declare_tensorflow(folder: str) -> None:
    """Writes that metadata into a new `folder`, and puts it last on the import path."""
    installed = sysconfig.get_paths()["purelib"]
    names = os.listdir(installed) if os.path.isdir(installed) else []
    distributions = [name[: -len(_ENDING)] for name in names if name.endswith(_ENDING)]
    versions = [name[len(_STAND_IN) :] for name in distributions if name.startswith(_STAND_IN)]
    if not versions or any(name.startswith("tensorflow-") for name in distributions):
        return
    information = os.path.join(folder, f"tensorflow-{versions[0]}{_ENDING}")
    os.makedirs(information, exist_ok=True)
    with open(os.path.join(information, "METADATA"), "w") as file:
        file.write(f"Metadata-Version: 2.1\nName: tensorflow\nVersion: {versions[0]}\n")
    sys.path.append(folder)
    if "pkg_resources" in sys.modules:  # It lists the packages once, when it is imported.
        sys.modules["pkg_resources"].working_set.add_entry(folder)
