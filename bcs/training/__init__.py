"""Training: recipes, batches, losses, the trainer and its loop, checkpoints and run directories."""
