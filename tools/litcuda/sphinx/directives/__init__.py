"""The directives and roles that pages use, and what they draw."""
