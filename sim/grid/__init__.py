"""The paper's two grid worlds."""
