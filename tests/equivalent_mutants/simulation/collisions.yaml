"return squared <= 1 && squared > 0;": >-
  Balls exactly one diameter apart have no overlap, so `push` gives them no force.
