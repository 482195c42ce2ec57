"assert(indices[i] <= size);": >-
  Only a bad index tells it apart. The run `sticky` gives one that equals `size`, but runs that must
  fail are not tried on mutants.
