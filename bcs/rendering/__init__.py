"""Overlays, figures, surfaces and their labels."""
