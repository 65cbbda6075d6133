"""Terrain edits: `history` orders them, with undo and redo, and `log` stores them in SQLite."""
