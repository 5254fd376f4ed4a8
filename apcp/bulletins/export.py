"""Files for other programs to pick up."""

import uuid
from pathlib import Path


def write_whole(path: Path, content: bytes) -> Path:
    """Whoever watches the folder sees the whole file or none."""
    path.parent.mkdir(parents=True, exist_ok=True)
    partial = path.with_name(f".{uuid.uuid4().hex}.part")
    try:
        partial.write_bytes(content)
        return partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
