"""What a source holds that PyAV neither reads nor writes, so that a note can name it."""

import re
from collections.abc import Iterator
from contextlib import suppress
from typing import BinaryIO

from unrain.media.video import ebml
from unrain.media.video.read import Clip

_SEGMENT, _INFO, _CHAPTERS, _EDITION, _CHAPTER = 0x18538067, 0x1549A966, 0x1043A770, 0x45B9, 0xB6
_LINKS = {0x3CB923, 0x3EB923}  # to the file before, and to the one after
_LONGEST = 2**22  # bytes: of an element worth reading, and of a search for the names
_SERVICES = re.compile(rb"\x47\x40\x11[\x10-\x1f]\x00\x42(.{182})", re.DOTALL)
_UNNAMED = re.compile(rb"(Service\d+)?")  # what FFmpeg writes when it is given no name


def unwritable(clip: Clip) -> Iterator[str]:
    """A pipe cannot be searched. Damage ends the search: the reader reports it."""
    if not clip.path or clip.format not in ("matroska", "mpegts"):
        return
    with clip.path.open("rb") as file, suppress(IndexError, ValueError, OSError):
        yield from _in_matroska(file) if clip.format == "matroska" else _in_transport(file)


def _in_matroska(file: BinaryIO) -> Iterator[str]:
    while header := file.read(ebml.LONGEST_HEADER):
        number, start, size = ebml.header(header)
        file.seek(start - len(header), 1)
        if number in (_INFO, _CHAPTERS) and size < _LONGEST:
            body = file.read(size)
            if number == _INFO and _LINKS & ebml.split(body).keys():
                yield "the link to the recording's other files"
            chapters = (one for each in _all(body, _EDITION) for one in _all(each, _CHAPTER))
            if any(_all(chapter, _CHAPTER) for chapter in chapters):
                yield "the list of chapters within chapters"
        elif number != _SEGMENT:
            file.seek(min(size, 2**40), 1)  # a size that is not known reads as a huge one


def _all(body: bytes, number: int) -> list[bytes]:
    return [inner for kind, inner in ebml.elements(body) if kind == number]


def _in_transport(file: BinaryIO) -> Iterator[str]:
    """From the first entry of the service description table (ETSI EN 300 468)."""
    if not (table := _SERVICES.search(file.read(_LONGEST))):
        return
    entry = table[1][10:]
    descriptors = entry[5 : 5 + (int.from_bytes(entry[3:5]) & 0xFFF)]
    while descriptors:
        if descriptors[0] == 0x48:
            at = 4 + descriptors[3]  # past the provider
            if not _UNNAMED.fullmatch(descriptors[at + 1 : at + 1 + descriptors[at]]):
                yield "the programme's name"
        descriptors = descriptors[2 + descriptors[1] :]
