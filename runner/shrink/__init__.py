"""Reduces a long script to a short one that shows the same bug."""
