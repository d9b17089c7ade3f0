"""Turning an imported conversation into log lines: a new log, or what an old one lacks.

An *item* is a message or an event read from the source. A message may be marked `abandoned`.
"""
