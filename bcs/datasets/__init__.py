"""Labelled data sets: layouts, manifests, splits and examples."""
