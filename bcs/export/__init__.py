"""Encoders from a `Segmentation` to files. `registry` lists them."""
