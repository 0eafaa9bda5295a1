"""Runs inside a cell, on Python 3.7 and any TensorFlow. It travels among the files of a script.

`facts.main` reads a model file without loading it, and `tasks.main` does every other job.
"""
