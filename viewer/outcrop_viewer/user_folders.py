"""Locate the user's settings files and saved edits. `OUTCROP_HOME` overrides both folders."""

import os
from pathlib import Path

import platformdirs

from outcrop import worlds


def settings_file(name: str) -> Path:
    home = os.environ.get("OUTCROP_HOME") or platformdirs.user_config_dir("outcrop", False)
    return Path(home) / name


def edits_file(world: str, seed: int) -> Path:
    """Edits are saved beside a world's file, or in the user's data folder for a built-in world."""
    if world not in worlds.NAMES:
        return Path(f"{world}.edits")
    home = os.environ.get("OUTCROP_HOME") or platformdirs.user_data_dir("outcrop", False)
    return Path(home) / f"{world}-{seed}.edits"
