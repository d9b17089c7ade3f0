"""The built-in summary, made of the conversation's own words with no model.

`notes` gathers what may matter as it reads the log, in bounded space. `writing` chooses among that.
"""
