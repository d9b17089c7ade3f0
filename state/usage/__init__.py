"""Usage and cost: the requests to models that a log tells of, their prices, and their totals."""
