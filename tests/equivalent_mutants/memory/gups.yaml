"const bool swapped = atomicCAS(address, seen, seen ^ random) != seen;":
  Every swap that succeeds is tried again, so the run never ends and reaches no check.
