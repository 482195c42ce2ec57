"if (distance >= 0 && distance < hit.distance) hit = {distance, i};": >-
  It differs only for a ray that starts exactly on a sphere, and every ray starts off the surface.
"if (distance > 0 && distance <= hit.distance) hit = {distance, i};": >-
  It differs only where two surfaces are at exactly the same distance, and then either is right.
"const Vec normal = unit(point - surface.centre), above = point - 1e-3f * normal;": >-
  `first_hit` sees a surface only from outside, so a ray from just under it misses it too.
