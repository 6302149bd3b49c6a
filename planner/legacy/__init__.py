"""What only bundles of older format versions need. Each folder offers the encoder that a new bundle does."""
