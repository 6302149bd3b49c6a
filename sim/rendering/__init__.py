"""Cameras, lights, table tops and domain randomization."""
