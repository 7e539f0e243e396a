"""Saving a model for use without this package."""
