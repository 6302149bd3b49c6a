"""Images, lenses, calibrations and the top-down view."""
