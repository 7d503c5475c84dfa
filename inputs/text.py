"""Text files as editors and spreadsheets save them."""

import stat
from pathlib import Path

from ..system.errors import DataError
from ..system.late import ftfy

MAX_TEXT_BYTES = 100_000_000


def read_text(path: Path) -> str:
    """Read Unicode or Windows-1252 text, without its byte-order mark and with plain newlines."""
    return decode_text(read_bytes(path), path)[0]


def read_bytes(path: Path) -> bytes:
    """Read a table or recipe that is within the size limit."""
    try:
        status = path.stat()
        if not stat.S_ISREG(status.st_mode):
            raise DataError(f"{path} is not a file.")
        if status.st_size > MAX_TEXT_BYTES:
            raise DataError(
                f"{path} has {status.st_size:,} bytes, past the limit of {MAX_TEXT_BYTES:,}. "
                "Remove the rows and columns that are not needed."
            )
        return path.read_bytes()
    except OSError as error:
        raise DataError(f"{path} cannot be read: {error.strerror}.") from error


def decode_text(content: bytes, path: Path) -> tuple[str, str]:
    """Decode as `read_text` does, and name the encoding. The path is for the message."""
    try:  # Statistical detectors take short Western tables for Baltic or Cyrillic ones.
        text, encoding = ftfy.guess_bytes(content)
    except UnicodeError as error:
        raise DataError(f"{path} is damaged text ({error}). Save it again as UTF-8.") from error
    if "\0" in text:
        raise DataError(f"{path} is not text in Unicode or a Western encoding. Save it as UTF-8.")
    text = text.removeprefix("\ufeff").replace("\r\n", "\n").replace("\r", "\n")
    return text, encoding.removeprefix("sloppy-")
