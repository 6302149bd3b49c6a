"""Predict the pushes of a robot's log."""
