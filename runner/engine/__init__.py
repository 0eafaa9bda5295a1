"""Turns a script and a cell into a result, from the pool's runs and the judge's verdict."""
