"""Reads annotated files: tokens, blocks, front matter, includes and fingerprints."""
