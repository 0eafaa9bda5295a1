"""Lets a report's script load Keras's data sets with no network.

The script gets an import of in_cell/keras_data.py, the supplier. That module hands Keras the user's
own copy of a data set if the case holds one, and otherwise a stand-in of the same shapes.
"""

from collections.abc import Sequence
from pathlib import Path

from runner.matrix.cases import MAX_DATA_BYTES

SUPPLIER = "keras_data"
_SUPPLIER_FILE = Path(__file__).parent / "in_cell" / f"{SUPPLIER}.py"
_FILES_OF = {
    "mnist": ("mnist.npz",),
    "fashion_mnist": (
        "fashion-mnist/train-labels-idx1-ubyte.gz",
        "fashion-mnist/train-images-idx3-ubyte.gz",
        "fashion-mnist/t10k-labels-idx1-ubyte.gz",
        "fashion-mnist/t10k-images-idx3-ubyte.gz",
    ),
    "imdb": ("imdb.npz", "imdb_word_index.json"),
    "reuters": ("reuters.npz", "reuters_word_index.json"),
    "boston_housing": ("boston_housing.npz",),
    "california_housing": ("california_housing.npz",),
    # These two are larger than a case may be.
    "cifar10": (),
    "cifar100": (),
}
"""Where Keras keeps each data set, within the folder `datasets` of its home."""
_PUNCTUATION_AS_SPACES = str.maketrans(".,()", "    ")


def data_sets_in(script: str) -> list[str]:
    """Returns the names of Keras's data sets that a script loads."""
    calls_a_loader = "load_data(" in script or "get_word_index(" in script
    if "datasets" not in script or not calls_a_loader:
        return []
    words = set(script.translate(_PUNCTUATION_AS_SPACES).split())
    return [name for name in _FILES_OF if name in words]


def data_files(data_sets: Sequence[str], keras_home: Path) -> dict[str, bytes]:
    """Returns the files to put beside the script: the supplier, and the user's copies that fit."""
    if not data_sets:
        return {}
    files = {_SUPPLIER_FILE.name: _SUPPLIER_FILE.read_bytes()}
    for name in data_sets:
        paths = [keras_home / "datasets" / file for file in _FILES_OF[name]]
        copies = [path for path in paths if path.is_file()]
        room = MAX_DATA_BYTES - sum(map(len, files.values()))
        if sum(path.stat().st_size for path in copies) <= room:
            files |= {f"keras-data/{path.name}": path.read_bytes() for path in copies}
    return files


def stand_ins(script: str, files: Sequence[str]) -> tuple[str, ...]:
    """Returns the data sets that will be made up, since the case's files hold no whole copy."""
    given = {Path(file).name for file in files}
    if _SUPPLIER_FILE.name not in given:
        return ()
    made_up = []
    for name in data_sets_in(script):
        needed = {Path(file).name for file in _FILES_OF[name]}
        if "get_word_index" not in script:
            needed = {file for file in needed if "word_index" not in file}
        if not needed or not needed <= given:
            made_up.append(name)
    return tuple(made_up)
