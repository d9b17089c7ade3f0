"""The built-in summary: a hand-over note, made of the conversation's own words with no model.

`reading` gathers what may matter from the log, and `writing` chooses among that. The modules here are about text.
"""
