"""What we know of packages by name: what people call them, which module they hold, and which matter to a verdict."""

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
"""Those whose versions are shown beside TensorFlow's."""

SUSPECTS = (
    *(
        "python",
        "keras",
        "tf-keras",
        "tensorflow-probability",
        "numpy",
        "typing-extensions",
        "wrapt",
    ),
    *("protobuf", "h5py", "gast", "ml-dtypes"),
)
"""Those that change a verdict, the most often to blame first."""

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
    r"(?:tensorflow|tf-nightly)(?:-(?:cpu|gpu|macos|cpu-aws|estimator))?|tensorboard.*|(?:tb|tf-estimator)-nightly"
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
_NAMED_LIKE_THEIR_MODULE = re.compile(
    r"tensorflow(?:-(?:addons|datasets|decision-forests|hub|io|lattice|model-optimization|probability|ranking"
    r"|recommenders|text|transform))?|keras(?:-(?:cv|hub|nlp|tuner))?|tf-agents|tf-keras|tf2onnx|tensorboard"
    r"|ai-edge-litert|cloudpickle|dill|einops|gast|gpflow|h5py|ipython|jax|joblib|matplotlib|memory-profiler|ml-dtypes"
    r"|numpy|onnx|onnxruntime|opt-einsum|packaging|pandas|psutil|pytest|requests|scipy|seaborn|setuptools|six|sympy"
    r"|termcolor|torch|tqdm|transformers|typing-extensions|wrapt"
)


def display_name(package: str) -> str:
    return _DISPLAY_NAMES.get(package, package)


def is_part_of_tensorflow(package: str) -> bool:
    """TensorFlow under any of its names, and the packages that are released in step with it."""
    return bool(_PART_OF_TENSORFLOW.fullmatch(package))


def package_of(module: str) -> str | None:
    """The well-known package that holds a module, given by its dotted name."""
    parts = module.split(".")
    if renamed := _PACKAGE_OF_MODULE.get(".".join(parts[:2])) or _PACKAGE_OF_MODULE.get(parts[0]):
        return renamed
    name = canonicalize_name(parts[0])
    return name if _NAMED_LIKE_THEIR_MODULE.fullmatch(name) else None


def likely_package_of(module: str) -> str:
    """Returns the package that holds a module. An unknown one is taken to be named like it.

    That guess is fit for advice to the user, but not for installing anything unasked.
    """
    return package_of(module) or canonicalize_name(module.partition(".")[0])
