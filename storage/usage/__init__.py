"""The index of the tokens that sessions have used."""
