"""Passes through the frozen part of an encoder, and their cache."""
