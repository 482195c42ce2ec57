"""What a run reports, and the files that keep results and records."""
