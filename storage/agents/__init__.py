"""Reading and writing coding agents' transcripts. To add an agent, start at spec.py."""
