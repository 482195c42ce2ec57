"""What this machine has: its GPU, its toolkit and the CPU device."""
