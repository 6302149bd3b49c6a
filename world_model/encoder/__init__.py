"""The tabletop's encoder: from an image to slots."""
