"""Hugging Face's `Trainer`, and TRL's, which are built on it."""
