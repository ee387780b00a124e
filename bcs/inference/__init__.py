"""Scan -> Segmentation: back ends, post-processing, edits and quantization."""
