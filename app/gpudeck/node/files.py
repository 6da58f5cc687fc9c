"""Files that the user asks to have put on the node."""

import contextlib
import os

from .activation import expand_folder
from .wire import Json


def add_file(folder: str, name: str, text: str) -> Json:
    """Write a new file. One that exists is left as it is."""
    folder = expand_folder(folder)
    os.makedirs(folder, exist_ok=True)
    with contextlib.suppress(FileExistsError), open(os.path.join(folder, name), "xb") as file:
        file.write(os.fsencode(text))
    return {}
