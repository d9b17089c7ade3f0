"""Speed, as ratios of medians taken in one run: `make bench`."""
