"""The set of shown tiles, which is a cut through an octree, and the table of resident tiles."""
