"""Where the user's own settings are kept."""

import os
from pathlib import Path

import platformdirs


def settings_file(name: str) -> Path:
    home = os.environ.get("OUTCROP_HOME") or platformdirs.user_config_dir("outcrop", False)
    return Path(home) / name
