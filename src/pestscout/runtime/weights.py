"""Pretrained weights, from a folder or by name from Hugging Face. Only safetensors files are ever read."""

import hashlib
import logging
from contextlib import suppress
from pathlib import Path

from pestscout.errors import ModelError

logger = logging.getLogger(__name__)

_FILES = ["config.json", "preprocessor_config.json", "model*.safetensors*"]
_PATIENCE_SECONDS = 30


def download(name: str, revision: str | None) -> Path:
    """The folder, named for its commit, that holds a hub model. The network is used only if there is none yet."""
    from huggingface_hub import model_info, snapshot_download

    def fetch(*, offline: bool) -> Path:
        return Path(snapshot_download(name, revision=revision, allow_patterns=_FILES, local_files_only=offline))

    with suppress(OSError, ValueError):
        # Another program, or a download that was cut off, may have left only some of the files.
        if _is_whole(folder := fetch(offline=True)):
            return folder
    try:
        # This fails at once where there is no network; the download itself would retry for half a minute.
        model_info(name, revision=revision, timeout=_PATIENCE_SECONDS)
        logger.info("Downloading the encoder %s, once", name)
        return fetch(offline=False)
    except Exception as error:  # The hub's client passes on the errors of whichever HTTP library it uses.
        raise ModelError(
            f"cannot download the encoder '{name}' from Hugging Face ({type(error).__name__}): "
            "check its name and the network, or give a folder that holds it with --encoder"
        ) from error


def _is_whole(folder: Path) -> bool:
    config = folder / "config.json"
    if not (config.exists() and any(folder.glob("*.safetensors"))):
        return False
    return b'"pretrained_cfg"' in config.read_bytes() or (folder / "preprocessor_config.json").exists()


def digest(folder: Path) -> str:
    """A fingerprint of the weights in a folder, the same wherever they came from."""
    files = sorted(folder.glob("model*.safetensors"))
    if not files:
        raise ModelError(f"{folder} holds no model.safetensors; weights in other formats can run code, and are refused")
    total = hashlib.sha256()
    for path in files:
        with path.open("rb") as file:
            total.update(hashlib.file_digest(file, "sha256").digest())
    return total.hexdigest()
