"""Building a pronunciation matrix from a model and a corpus."""
