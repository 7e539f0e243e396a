"""`isogloss review`: a local page for correcting drafts, with a model that learns from the corrections."""
