"for (Count batch = thread; batch * batch_size <= darts; batch += threads) {": >-
  The extra batch has no darts in it.
"for (int dart = 0; dart < size; dart -= 2) {":
  The count runs away from its bound for a billion steps, so no check is reached in time.
