"""The logs, which are the only truth. `store.py` is the interface to them."""
