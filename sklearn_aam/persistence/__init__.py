"""Saved models, which run no code when they are opened."""

from ._models import FORMAT, load, save

__all__ = ["FORMAT", "load", "save"]
