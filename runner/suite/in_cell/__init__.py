"""Runs inside a cell, on Python 3.7 and later. The runner ships it and never imports it."""
