"""From a folder that was edited to the files of a candidate."""

import os
from pathlib import Path

from avo_ray.errors import RefusedTreeError
from avo_ray.store.files import Files, check_links, snapshot
from avo_ray.text import Scrubber


def candidate_files(folder: Path, parent: Files, scrub: Scrubber) -> Files:
    """What would be scored if `folder` were submitted now, whatever was done to its `.git`."""
    files = snapshot(folder, parent)
    check_links(folder, files)
    refuse_secrets(files, parent, scrub)
    return files


def refuse_secrets(files: Files, parent: Files, scrub: Scrubber) -> None:
    for path, file in files.items():
        if file == parent.get(path):
            continue
        for secret, name in scrub.secrets_in(os.fsencode(path) + b"\0" + file.data).items():
            if not any(secret in old.data for old in parent.values()):
                raise RefusedTreeError(
                    f"{scrub(path)} holds a secret ({name}), and no secret may enter a run. "
                    "Take it out."
                )
