"""Writing a summary from the notes.

`writer` lays it out. `worth`, `needs` and `excerpts` choose what it quotes, and `status` says where things stand.
"""
