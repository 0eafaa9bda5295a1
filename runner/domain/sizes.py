"""Byte counts as people write and read them."""

import re

_UNITS = {"k": 1, "m": 2, "g": 3, "t": 4}


def parse_size(text: str) -> int | None:
    match = re.fullmatch(r"(\d{1,9}(?:\.\d{1,9})?) *([kmgt])(i?)b?", text.strip().lower())
    if not match:
        return None
    return int(float(match[1]) * (1024 if match[3] else 1000) ** _UNITS[match[2]])


def format_size(size: int) -> str:
    return f"{size / 1e9:.1f} GB" if size >= 1e9 else f"{size / 1e6:.0f} MB"
