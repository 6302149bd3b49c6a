"""From shards to batches: frames, augmentation and caches."""
