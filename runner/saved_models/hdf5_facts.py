"""A program that prints, as JSON, what an HDF5 file says of the model in it. It fails on a damaged file."""

import json
import sys

import h5py


def main(path: str) -> None:
    with h5py.File(path, "r", locking=False) as file:
        sizes: list[int] = []
        file.visititems(lambda _, member: sizes.append(getattr(member, "nbytes", 0)))
        version = file.attrs.get("keras_version", "")
        facts = {
            "has_model": "model_config" in file.attrs
            and bool(json.loads(file.attrs["model_config"])),
            "has_weights": "layer_names" in file.attrs
            or any(name in file for name in ("vars", "layers", "model_weights")),
            "keras": (version.decode() if isinstance(version, bytes) else str(version))[:40],
            "bytes": sum(map(int, sizes)),
        }
    print(json.dumps(facts))


if __name__ == "__main__":
    main(sys.argv[1])
