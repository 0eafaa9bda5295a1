"""Byte counts as people write and read them."""

import re

_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(text: str) -> int | None:
    """Reads a size such as `12GB` or `1.5 GiB` as bytes. It returns None for anything else."""
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) *([kmgt])(i?)b?", text.strip().lower())
    if not match:
        return None
    number, prefix, is_binary = match.groups()
    step: int = 1024 if is_binary else 1000
    return int(float(number) * step ** _UNITS[prefix])


def format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
