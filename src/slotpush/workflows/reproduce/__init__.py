"""Run the paper's benchmark."""
