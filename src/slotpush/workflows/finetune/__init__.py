"""Adapt a bundle to a user's objects or robot."""
