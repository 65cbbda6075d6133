"""What was carved and filled: `history` keeps it in order with undo, and `log` keeps it on disk."""
