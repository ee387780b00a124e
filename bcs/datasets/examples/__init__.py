"""Public cases and data sets that a user may download, and synthetic ones that need none."""
