"""Says what each TensorFlow release needs, from catalog.toml and from the package index."""
