"""OpenGL plumbing: contexts, programs, pooled buffers and timer queries."""
