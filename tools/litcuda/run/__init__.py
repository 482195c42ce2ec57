"""Places, runs and judges one job."""
