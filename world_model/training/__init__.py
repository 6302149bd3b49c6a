"""The training loop, its stages, devices and checkpoints."""
