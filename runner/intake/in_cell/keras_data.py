"""Lets Keras load its data sets with no network. tfmatrix puts this beside a script that needs it.

Keras's own loaders run. In place of a download, they get the file of that name in `keras-data/`, or
else made-up data of the same shapes and types, which is the same in every run. The sizes below are
those of the real data sets.
"""

from __future__ import annotations

import gzip
import json
import os
import sys
import tempfile
from importlib.machinery import ModuleSpec, PathFinder
from typing import Any

_GIVEN = os.path.join(os.path.dirname(os.path.abspath(__file__)), "keras-data")
_IMDB_WORDS = 88584
_REUTERS_WORDS = 30979


def _get_file(fname: str = "", origin: str = "", *_: Any, **__: Any) -> str:
    """Stands in for `keras.utils.get_file`: returns the path of a given or a made-up file."""
    name = origin.rpartition("/")[2]
    if os.path.exists(os.path.join(_GIVEN, name)):
        return os.path.join(_GIVEN, name)
    path = os.path.join(tempfile.mkdtemp(), name)
    if name.endswith(".npz"):
        import numpy

        numpy.savez(path, **_arrays(name))
    elif name.endswith("-ubyte.gz"):
        images, labels = _images(60000 if name.startswith("train") else 10000, (28, 28), 10)
        # Keras skips the header, which has 8 bytes for labels and 16 for images.
        content = bytes(8) + labels.tobytes() if "labels" in name else bytes(16) + images.tobytes()
        with gzip.open(path, "wb", compresslevel=0) as file:
            file.write(content)
    elif name.endswith(".json"):
        words = _IMDB_WORDS if "imdb" in name else _REUTERS_WORDS
        with open(path, "w") as index:
            json.dump({f"word{number}": number for number in range(1, words + 1)}, index)
    return path


def _load_batch(path: str, label_key: str = "labels") -> tuple[Any, Any]:
    """Stands in for the function that reads one file of CIFAR."""
    classes = {"labels": 10, "coarse_labels": 20, "fine_labels": 100}[label_key]
    count = 50000 if os.path.basename(path) == "train" else 10000
    images, labels = _images(count, (3, 32, 32), classes)
    return images, labels.tolist()


def _arrays(name: str) -> dict[str, Any]:
    """Returns the arrays of one `.npz` file, under the names that its loader reads."""
    if name == "mnist.npz":
        train_and_test = (*_images(60000, (28, 28), 10), *_images(10000, (28, 28), 10))
    elif name == "imdb.npz":
        train_and_test = (*_texts(25000, 2, _IMDB_WORDS), *_texts(25000, 2, _IMDB_WORDS))
    elif name == "reuters.npz":
        return dict(zip("xy", _texts(11228, 46, _REUTERS_WORDS)))
    else:
        shape, dtype = ((506, 13), "float64") if "boston" in name else ((20640, 8), "float32")
        features = _random().uniform(0, 10, shape).astype(dtype)
        return {"x": features, "y": features[:, :4].sum(axis=1)}
    return dict(zip(("x_train", "y_train", "x_test", "y_test"), train_and_test))


def _images(count: int, shape: tuple[int, ...], classes: int) -> tuple[Any, Any]:
    """Returns images and labels. Each class has a picture under the noise, for a model to learn."""
    random = _random()
    pictures = random.randint(0, 129, (classes, *shape), dtype="uint8")
    labels = random.randint(0, classes, count, dtype="uint8")
    return pictures[labels] + random.randint(0, 128, (count, *shape), dtype="uint8"), labels


def _texts(count: int, classes: int, words: int) -> tuple[Any, Any]:
    """Returns lists of word numbers, and labels. The first word of a text gives its class away."""
    import numpy

    random = _random()
    labels = random.randint(0, classes, count, dtype="int64")
    texts = numpy.empty(count, dtype=object)
    texts[:] = [
        [int(label) + 1, *(random.zipf(1.2, random.randint(10, 80)) % words + 1).tolist()]
        for label in labels
    ]
    return texts, labels


def _random() -> Any:
    import numpy

    return numpy.random.RandomState(0)


def _supply(module: Any) -> None:
    """Puts our functions into the module of one data set, in place of those that it imported."""
    for name, ours in (("get_file", _get_file), ("load_batch", _load_batch)):
        if name in vars(module):
            setattr(module, name, ours)


class _Finder:
    """Patches each data set's module as it is imported.

    This file must not import Keras itself, since the script may first have to choose a back end.
    """

    def find_spec(self, name: str, path: Any, target: Any = None) -> ModuleSpec | None:
        spec = PathFinder.find_spec(name, path) if _is_loader(name) else None
        if spec and spec.loader:
            run = spec.loader.exec_module

            def run_and_supply(module: Any) -> None:
                run(module)
                _supply(module)

            setattr(spec.loader, "exec_module", run_and_supply)  # noqa: B010
        return spec


def _is_loader(name: str) -> bool:
    return "keras" in name and ".datasets." in name


sys.meta_path.insert(0, _Finder())
for _name in filter(_is_loader, list(sys.modules)):
    _supply(sys.modules[_name])
