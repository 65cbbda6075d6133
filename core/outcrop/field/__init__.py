"""Density fields: the expression graph, its compiler, and a SIMD and interval interpreter."""
