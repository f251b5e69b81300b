"""One training loop, with its losses, recipes and batches."""
