"""The paper's models, baselines and metrics, on its grid worlds."""
