"""The search for a push: proposals, dynamics, costs and the cross-entropy method."""
