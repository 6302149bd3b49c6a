"""Bundles of format version 1, whose masks are top faces."""
