"""Training data: exploration, and the shards that it fills."""
