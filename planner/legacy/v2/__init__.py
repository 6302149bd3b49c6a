"""Bundles of format version 2, which see rectified frames, and may stand on DINOv2."""
