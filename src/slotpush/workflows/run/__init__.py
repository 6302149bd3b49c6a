"""`slotpush run` and `slotpush snapshot`: the drivers of a setup file, with a person at the terminal."""
