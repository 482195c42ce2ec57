"""What a reader takes away: downloads and notebooks."""
