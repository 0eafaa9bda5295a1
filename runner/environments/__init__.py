"""Resolves environments into locks, and fetches, builds and keeps what they are made of."""
