"""Builds environments, keeps them warm, and observes runs in them. It knows no verdict."""
