"""Errors, files, processes and text."""
