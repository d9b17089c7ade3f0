"""What the methods return, in a module for each feature. It needs only the standard library.

A type's docstring says in its first paragraph what it is. Any further paragraph explains its fields, and is shown with
each method that returns it: see `methods.result_text`.
"""
