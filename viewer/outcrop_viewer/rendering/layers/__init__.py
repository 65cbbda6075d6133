"""The tile layers that the renderer draws with. See `outcrop.streaming.layers`."""
