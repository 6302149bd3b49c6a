"""A bundle's encoder graphs, behind one interface: a view becomes masks, and masks become detections."""
