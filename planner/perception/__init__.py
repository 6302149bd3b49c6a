"""A frame goes in, and the objects on the table come out."""
