"""What the hot loops are built from: a vector type, the compiler's settings and keyed random numbers."""
