"""Pulling: finding what another store has that is new, and leaving out of its exports what this one has.

*Their* seqs and ids are those of the store that is pulled from.
"""
