"""Compiles and runs annotated CUDA files, and publishes them with Sphinx."""

__version__ = "0.1.0"
