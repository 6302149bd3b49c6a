"""Versioned files, and the readers of those that people write."""
