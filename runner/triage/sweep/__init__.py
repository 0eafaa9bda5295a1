"""Triages many reports at once, in one lab, and keeps their answers in one folder."""
