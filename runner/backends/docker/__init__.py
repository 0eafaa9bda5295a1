"""Runs scripts in containers, on a Docker or Podman engine."""
