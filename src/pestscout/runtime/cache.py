"""The folder that holds what can be made again: compiled networks and embeddings."""

import os
from pathlib import Path

import platformdirs


def cache_folder() -> Path:
    return Path(os.environ.get("PESTSCOUT_CACHE") or platformdirs.user_cache_dir("pestscout"))
