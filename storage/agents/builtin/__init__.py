"""The agents that sessiond knows, in a folder each."""
