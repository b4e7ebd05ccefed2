"""Experiment trackers: Weights & Biases, MLflow and Comet."""
