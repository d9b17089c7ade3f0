"""The exports of whole accounts that chat services give their users."""
