"""A text file's bytes, a stretch at a time, whether they are on disk or in memory."""

import re
from dataclasses import dataclass
from pathlib import Path

from weighup.data.files import as_utf8, unreadable_named


@dataclass(frozen=True)
class Text:
    """The `size` bytes of `content`, in an encoding that extends ASCII. `name` is for messages."""

    content: Path | bytes
    name: str
    size: int

    def read(self, start: int, length: int) -> bytes:
        if isinstance(self.content, bytes):
            return self.content[start : start + length]
        with unreadable_named(self.name), self.content.open("rb") as file:
            file.seek(start)
            return file.read(max(min(length, self.size - start), 0))

    def lines(self, start: int, length: int) -> bytes:
        """The whole lines within so many bytes. Each ends in a line feed, and none has moved."""
        is_rest = start + length >= self.size
        text = self.read(start, length)
        if b"\r" in text:
            # A return alone ends a line. Python's csv module on Windows ends one with two, and a
            # line feed. The next bytes tell which a last return is.
            following = self.read(start + length, 2) if text.endswith(b"\r") else b""
            text = re.sub(rb"\r(?!\r?\n)", b"\n", text + following)[: len(text)]
        if not is_rest:
            return text[: text.rfind(b"\n") + 1]
        return text if text.endswith(b"\n") else text + b"\n"

    def stride(self, start: int, usual: int) -> int:
        """How much to read for the piece that starts here, so that the last is not a small one."""
        rest = self.size - start
        return rest if rest <= 1.5 * usual else usual

    @property
    def start(self) -> int:
        """Where the text starts, after any byte-order mark."""
        return 3 if self.read(0, 3) == b"\xef\xbb\xbf" else 0

    def utf8(self, text: bytes) -> bytes:
        return as_utf8(text, self.name)
