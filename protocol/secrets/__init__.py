"""Finding and masking secrets in text. Every pattern takes time in proportion to the text, whatever that holds."""
