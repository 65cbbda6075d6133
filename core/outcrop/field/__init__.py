"""Fields: the expression graph, its tape, and the interpreter for values and bounds."""
