"""Read files into a `Scan`: pixels in the radiological view, with their geometry."""
