"""Following coding agents' transcripts, and writing conversations back for them."""
