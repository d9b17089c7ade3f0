"""Rendering a context in the shape that a model's API takes. `formats.FORMATS` lists the shapes."""
