"""The batch behind `bcs segment`, and its output directory."""
