"""What the encoder is given, and what it gives. Training and the planner share this code."""
