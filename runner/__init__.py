"""tf-repro-matrix. Its commands and file formats are public, and none of its modules is."""
