"""Where the user's own settings and edits are kept."""

import os
from pathlib import Path

import platformdirs

from outcrop import worlds


def settings_file(name: str) -> Path:
    home = os.environ.get("OUTCROP_HOME") or platformdirs.user_config_dir("outcrop", False)
    return Path(home) / name


def edits_file(world: str, seed: int) -> Path:
    """Beside a world's file, or among the user's data for a built-in world and seed."""
    if world not in worlds.NAMES:
        return Path(f"{world}.edits")
    home = os.environ.get("OUTCROP_HOME") or platformdirs.user_data_dir("outcrop", False)
    return Path(home) / f"{world}-{seed}.edits"
