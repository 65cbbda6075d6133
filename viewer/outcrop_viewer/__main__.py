"""Run the `outcrop` command as `python -m outcrop_viewer`."""

from outcrop_viewer.cli import main

main()
