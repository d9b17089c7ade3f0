"""Other programs' transcripts, and our own exports. Each format is one module, listed in `detect.FORMATS`."""
