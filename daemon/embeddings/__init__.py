"""Search by meaning: running the model, and keeping vectors up with the logs."""
