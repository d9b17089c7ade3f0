"""Reading files to import: chat messages and our own exports. Each format is a module in `detection.FORMATS`."""
