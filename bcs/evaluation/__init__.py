"""Metrics with confidence intervals, charts and reports."""
