"""Files that the page has sent. Each is kept until it is imported or given up, so a question costs no new upload."""

import re
import shutil
import threading
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from tempfile import mkdtemp

from starlette.concurrency import run_in_threadpool

from ampdiff.core.errors import AmpdiffError, InputError
from ampdiff.project.project import Project

MOST_BYTES = 20_000_000_000
_PREFIX = "upload-"
#: A tab that crashed, or a server that was killed, leaves its file. Nobody answers a question a day later.
_KEPT_S = 86400
#: What Windows refuses in a name, and the rest could take for a path.
_UNSAFE = re.compile(r'[<>:"/\\|?*\x00-\x1f]|^(?=(?i:con|prn|aux|nul|com\d|lpt\d)\b)')
#: File systems allow 255 bytes, and a character takes up to four. The end is kept, since it tells the format.
_LONGEST_NAME = 60


class Upload:
    def __init__(self, folder: Path, name: str) -> None:
        self.id = folder.name
        self.path = folder / (_UNSAFE.sub("_", name[-_LONGEST_NAME:]).rstrip(". ") or "capture")
        self._given_up = threading.Event()
        self._in_use = threading.Lock()

    def check_wanted(self, share_done: float = 0.0) -> None:
        """A reader calls this as it reports its progress, and so stops once the page has given up."""
        if self._given_up.is_set():
            raise AmpdiffError("The import was cancelled.", hint="Nothing was kept.", code="cancelled")

    @contextmanager
    def reading(self) -> Iterator[None]:
        with self._in_use:
            self.check_wanted()
            yield

    def discard(self) -> None:
        self._given_up.set()
        with self._in_use:
            shutil.rmtree(self.path.parent, ignore_errors=True)


class Uploads:
    def __init__(self, project: Project) -> None:
        self._project = project
        self._held: dict[str, Upload] = {}

    async def receive(self, name: str, pieces: AsyncIterator[bytes]) -> Upload:
        folder = self._project.make_data_folder()
        await run_in_threadpool(_remove_abandoned, folder)
        upload = Upload(Path(mkdtemp(prefix=_PREFIX, dir=folder)), name)
        try:
            with upload.path.open("wb") as file:
                async for piece in pieces:
                    await run_in_threadpool(file.write, piece)
        except BaseException:
            upload.discard()
            raise
        self._held[upload.id] = upload
        return upload

    def find(self, upload_id: str) -> Upload:
        if upload_id not in self._held:
            raise InputError("The server no longer has this file.", hint="Drop it again.", code="not_found")
        return self._held[upload_id]

    def discard(self, upload_id: str) -> None:
        if upload := self._held.get(upload_id):
            upload.discard()
            self._held.pop(upload_id, None)


def _remove_abandoned(data_folder: Path) -> None:
    for folder in data_folder.glob(f"{_PREFIX}*"):
        with suppress(OSError):
            if time.time() - folder.stat().st_mtime > _KEPT_S:
                shutil.rmtree(folder)
