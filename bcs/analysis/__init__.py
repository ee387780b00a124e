"""Measurements, regions, sides, quality checks and overlap metrics."""
