"for (int half = 16; half >= 0; half /= 2) sum += __shfl_down_sync(0xffffffff, sum, half);":
  Half of 0 is 0, so the run never ends and reaches no check.
