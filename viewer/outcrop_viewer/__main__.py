"""`python -m outcrop_viewer` is `outcrop`."""

from outcrop_viewer.cli import main

main()
