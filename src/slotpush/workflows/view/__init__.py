"""`slotpush run --view`: a page that shows what the planner sees, and on which a person sets the goal."""
