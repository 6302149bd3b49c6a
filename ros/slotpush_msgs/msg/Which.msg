# Picks objects by their library name. If that is empty, the object is the one that now lies at x, y.

string name
float64 x
float64 y
