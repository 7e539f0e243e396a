"""The trainer, its batches and the model card."""
