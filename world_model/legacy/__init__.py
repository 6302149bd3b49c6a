"""What only checkpoints of older format versions need, so that they still export."""
