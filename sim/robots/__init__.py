"""What pushes: a bare rod, or an arm."""
