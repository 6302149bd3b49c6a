"""The kinds of goal. Each is a cost for the search, and a test of being met."""
