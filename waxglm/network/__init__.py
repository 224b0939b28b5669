"""The `Network` class, its file formats and the example data sets."""
