"for (Count batch = thread; batch * batch_size <= darts; batch += threads) {": >-
  The extra batch has no darts in it.
