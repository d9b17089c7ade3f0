"""Finding secrets in text. Every pattern here takes time in proportion to the text, whatever that holds."""
