"""Reads bug reports as people write them. Their code is parsed here, and never imported or run."""
