"""Holds what we know of packages by name: their modules, their spellings, and which matter."""

import re

from packaging.utils import canonicalize_name

_DISPLAY_NAMES = {
    "python": "Python",
    "keras": "Keras",
    "numpy": "NumPy",
    "tensorflow-probability": "TFP",
}

COMPANIONS = (
    "python",
    "keras",
    "keras-nightly",
    "tf-keras",
    "tensorflow-probability",
    "tfp-nightly",
    "numpy",
)
"""The packages whose versions are shown beside TensorFlow's."""

SUSPECTS = (
    "python",
    "keras",
    "tf-keras",
    "tensorflow-probability",
    "numpy",
    "typing-extensions",
    "wrapt",
    "protobuf",
    "h5py",
    "gast",
    "ml-dtypes",
)
"""The packages that can change a verdict. Those that are most often to blame come first."""

NAMES_IN_REPORTS = {
    "keras": ("keras",),
    "tf-keras": ("tf-keras", "tf_keras"),
    "numpy": ("numpy",),
    "protobuf": ("protobuf",),
    "h5py": ("h5py",),
    "tensorflow-probability": (
        "tensorflow-probability",
        "tensorflow_probability",
        "tensorflow probability",
        "tfp",
    ),
    "tensorflow-addons": ("tensorflow-addons", "tensorflow_addons", "tensorflow addons", "tfa"),
}
"""The packages whose versions are read from a report, and how people spell them there."""

_PART_OF_TENSORFLOW = re.compile(
    r"(?:tensorflow|tf-nightly)(?:-(?:cpu|gpu|macos|cpu-aws|estimator))?"
    r"|tensorboard.*"
    r"|(?:tb|tf-estimator)-nightly"
)
_PACKAGE_OF_MODULE = {
    "PIL": "pillow",
    "absl": "absl-py",
    "cv2": "opencv-python-headless",
    "google.protobuf": "protobuf",
    "grpc": "grpcio",
    "mpl_toolkits": "matplotlib",
    "pkg_resources": "setuptools",
    "skimage": "scikit-image",
    "sklearn": "scikit-learn",
    "sonnet": "dm-sonnet",
    "tensorflow_core": "tensorflow",
    "tensorflow_estimator": "tensorflow",
    "tree": "dm-tree",
    "yaml": "pyyaml",
}
# These are only for advice, and for what a project itself imports.
_LIKELY_PACKAGE_OF_MODULE = {
    "Bio": "biopython",
    "Crypto": "pycryptodome",
    "OpenSSL": "pyopenssl",
    "attr": "attrs",
    "bs4": "beautifulsoup4",
    "dateutil": "python-dateutil",
    "dotenv": "python-dotenv",
    "git": "gitpython",
    "google": "protobuf",
    "hydra": "hydra-core",
    "gin": "gin-config",
    "imblearn": "imbalanced-learn",
    "jwt": "pyjwt",
    "kerastuner": "keras-tuner",
    "past": "future",
    "pywt": "pywavelets",
    "serial": "pyserial",
    "skopt": "scikit-optimize",
    "umap": "umap-learn",
    "zmq": "pyzmq",
    # Python has lost these, in 3.12 and 3.13.
    "distutils": "setuptools",
    "imp": "zombie-imp",
    "asyncore": "pyasyncore",
    "asynchat": "pyasynchat",
    "audioop": "audioop-lts",
    "cgi": "legacy-cgi",
    "cgitb": "legacy-cgi",
    "aifc": "standard-aifc",
    "chunk": "standard-chunk",
    "imghdr": "standard-imghdr",
    "pipes": "standard-pipes",
    "sndhdr": "standard-sndhdr",
    "sunau": "standard-sunau",
    "telnetlib": "standard-telnetlib",
    "uu": "standard-uu",
    "xdrlib": "standard-xdrlib",
}
# TensorFlow imports tensorboard only when one of these is used.
_USES_TENSORBOARD = re.compile(
    r"(?m)^[^#\n]*(?:\bTensorBoard\(|\btf\.summary\.(?:scalar|histogram|image|text|audio)\()"
)
_LAST_WITH_MODULE = {"pkg_resources": "<80"}
# A report's imports are installed unasked, so a module's name alone must not choose a package.
_NAMED_LIKE_THEIR_MODULE = {
    "ai-edge-litert",
    "cloudpickle",
    "dill",
    "einops",
    "gast",
    "gpflow",
    "h5py",
    "ipython",
    "jax",
    "joblib",
    "keras",
    "keras-cv",
    "keras-hub",
    "keras-nlp",
    "keras-tuner",
    "matplotlib",
    "memory-profiler",
    "ml-dtypes",
    "numpy",
    "onnx",
    "onnxruntime",
    "opt-einsum",
    "packaging",
    "pandas",
    "psutil",
    "pytest",
    "requests",
    "scipy",
    "seaborn",
    "setuptools",
    "six",
    "sympy",
    "tensorboard",
    "tensorflow",
    "tensorflow-addons",
    "tensorflow-datasets",
    "tensorflow-decision-forests",
    "tensorflow-hub",
    "tensorflow-io",
    "tensorflow-lattice",
    "tensorflow-model-optimization",
    "tensorflow-probability",
    "tensorflow-ranking",
    "tensorflow-recommenders",
    "tensorflow-text",
    "tensorflow-transform",
    "termcolor",
    "tf-agents",
    "tf-keras",
    "tf2onnx",
    "torch",
    "tqdm",
    "transformers",
    "typing-extensions",
    "wrapt",
}


def display_name(package: str) -> str:
    """Returns a package's name as people write it, such as "NumPy"."""
    return _DISPLAY_NAMES.get(package, package)


def is_part_of_tensorflow(package: str) -> bool:
    """Says whether it is TensorFlow under any name, or is released in step with TensorFlow."""
    return bool(_PART_OF_TENSORFLOW.fullmatch(package))


def package_of(module: str) -> str | None:
    """Returns the well-known package that holds a module, which is given by its dotted name."""
    parts = module.split(".")
    for prefix in (".".join(parts[:2]), parts[0]):
        if prefix in _PACKAGE_OF_MODULE:
            return _PACKAGE_OF_MODULE[prefix]
    name = canonicalize_name(parts[0])
    return name if name in _NAMED_LIKE_THEIR_MODULE else None


def likely_package_of(module: str) -> str:
    """Returns the package that holds a module. An unknown one is taken to be named like it.

    That guess is fit for advice to the user, but not for installing anything unasked.
    """
    top = module.partition(".")[0]
    return package_of(module) or _LIKELY_PACKAGE_OF_MODULE.get(top) or canonicalize_name(top)


def requirement_for(module: str) -> str:
    """Returns what to install for a missing module: `likely_package_of`, with any bound."""
    return likely_package_of(module) + _LAST_WITH_MODULE.get(module.partition(".")[0], "")


def line_that_needs_tensorboard(code: str) -> int:
    """Returns the first line of some code that needs the package tensorboard, or else 0."""
    use = _USES_TENSORBOARD.search(code)
    return code.count("\n", 0, use.end()) + 1 if use else 0
