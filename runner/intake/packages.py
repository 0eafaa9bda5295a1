"""Finds the packages that a script needs. Only plain names come out: never a URL, a path, an option or a version."""

import re
import sys
from collections.abc import Iterable

from packaging.utils import canonicalize_name

_IN_EVERY_ENVIRONMENT = frozenset(
    {
        *("tensorflow", "tensorflow_core", "tensorflow_estimator", "tensorboard", "keras", "tf_keras", "numpy"),
        *("absl", "gast", "google", "grpc", "h5py", "ml_dtypes", "opt_einsum", "six", "termcolor", "wrapt"),
        *("typing_extensions", "pkg_resources", "setuptools", "distutils", "imp"),
    }
)
_RENAMED = {
    "PIL": "pillow",
    "cv2": "opencv-python-headless",
    "sklearn": "scikit-learn",
    "skimage": "scikit-image",
    "sonnet": "dm-sonnet",
    "tree": "dm-tree",
    "yaml": "pyyaml",
    "mpl_toolkits": "matplotlib",
}
_WELL_KNOWN = re.compile(
    r"tensorflow-(?:addons|datasets|decision-forests|hub|io|lattice|model-optimization|probability|ranking"
    r"|recommenders|text|transform)|keras-(?:cv|hub|nlp|tuner)|tf-agents|tf2onnx|onnx|onnxruntime|ai-edge-litert"
    r"|cloudpickle|dill|einops|gpflow|ipython|jax|joblib|matplotlib|memory-profiler|packaging|pandas|psutil|pytest"
    r"|requests|scipy|seaborn|sympy|torch|tqdm|transformers"
)
_PIP_INSTALL = re.compile(r"\bpip3? +(?:-q +)?install +(.*)")
_REQUIREMENT = re.compile(
    r"""["']?([A-Za-z0-9](?:[\w.-]{0,80}[A-Za-z0-9])?)(?:\[[\w,-]*\])?(?:[<>=~!]=?[\w.*,<>=!]+)?["']?""", re.ASCII
)


def installed_by_pip(lines: Iterable[str]) -> set[str]:
    words = (word for line in lines if (command := _PIP_INSTALL.search(line)) for word in command[1].split())
    return {canonicalize_name(match[1]) for word in words if (match := _REQUIREMENT.fullmatch(word[:200]))}


def needed_packages(modules: Iterable[str], installed: set[str]) -> tuple[list[str], list[str]]:
    """The packages to install, and the modules for which none is known.

    A module is not taken for a package of the same name unless the report installs it: `import utils` means the
    reporter's own file, and the index's `utils` is somebody else's.
    """
    packages, unknown = set(), set()
    for module in {module.partition(".")[0] for module in modules}:
        if module in sys.stdlib_module_names or module in _IN_EVERY_ENVIRONMENT:
            continue
        name = canonicalize_name(module)
        if module in _RENAMED:
            packages.add(_RENAMED[module])
        elif _WELL_KNOWN.fullmatch(name) or name in installed:
            packages.add(name)
        else:
            unknown.add(module)
    return sorted(packages), sorted(unknown)
