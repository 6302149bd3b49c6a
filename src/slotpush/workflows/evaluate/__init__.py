"""Score a planner on simulated episodes."""
