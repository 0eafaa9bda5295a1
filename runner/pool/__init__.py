"""Runs scripts: places each on a back end, provides its environment, and keeps sessions warm."""
