"""From a file's bytes to UTF-8."""

import codecs
import re
from collections.abc import Generator
from typing import BinaryIO

from ground.model.errors import Unreadable
from ground.tables.files import CHUNK_BYTES, File, as_stream

BEYOND_ASCII = re.compile(rb"[\0\x80-\xff]")
CELL_END = re.compile(rb"[,;\t\r\n]")  # no encoding below uses these bytes within a character
# chardet is shown the text around the first byte that needs it, with this much before.
LEAD_IN = 1024
# The encodings that spreadsheets save in. If chardet may choose any, it reads a lone ° as Urdu. The
# Turkish and Baltic code pages are left out too, since it would read a Western ð as ğ.
ENCODINGS = (
    *("ascii", "utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"),
    *(f"cp{page}" for page in (874, 932, 949, 1250, 1251, 1252, 1253, 1255, 1256)),
    *("big5", "euc_jp", "gb18030", "koi8-r", "mac_roman"),
)


class DecodedText:
    """A file's text as UTF-8, without a byte order mark."""

    def __init__(self, file: File, encoding: str | None = None) -> None:
        self._file, self._pinned = file, encoding
        self.notes: tuple[str, ...] = ()
        """A note that names the encoding, once a pass has had to detect it."""

    def chunks(self, size: int) -> Generator[bytes, None, None]:
        """The text of about `size` bytes of the file at a time.

        An ASCII start says nothing about the rest, so the first chunk that holds more decides.
        Raises Unreadable if the file is not text, or not all in one encoding.
        """
        encoding, decoder = self._pinned, None
        with self._file.open() as stream:
            while chunk := stream.read(size):
                if not encoding and chunk.isascii() and b"\0" not in chunk[:LEAD_IN]:
                    yield chunk
                elif decoder:
                    yield _decode(decoder, chunk)
                else:
                    if not encoding and not chunk[-1:].isascii():
                        chunk += stream.read(3)  # the rest of a UTF-8 character that is cut in two
                    encoding = encoding or self._detect(chunk)
                    decoder = codecs.getincrementaldecoder(encoding)()
                    yield _decode(decoder, chunk).removeprefix(codecs.BOM_UTF8)
        if decoder:
            _decode(decoder, b"")

    def open(self) -> BinaryIO:
        return as_stream(self.chunks(CHUNK_BYTES))

    def _detect(self, chunk: bytes) -> str:
        import chardet

        first = BEYOND_ASCII.search(chunk)
        samples = [text := chunk[max(0, first.start() - LEAD_IN) if first else 0 :]]
        if b"\0" not in text:  # in UTF-16, a delimiter is more than one byte
            # The ASCII cells may show the language, or drown out the few others.
            samples.append(b"\n".join(cell for cell in CELL_END.split(text) if not cell.isascii()))
        guesses = (
            chardet.detect(s, max_bytes=len(s), include_encodings=ENCODINGS, prefer_superset=True)
            for s in samples
        )
        found = max(guesses, key=lambda guess: guess["confidence"])
        if (encoding := found["encoding"]) is None:
            raise Unreadable("it holds binary data, not text")
        if not encoding.lower().startswith(("utf", "ascii")):
            self.notes = (f"The text is read as {encoding}. If it looks wrong, pin the encoding.",)
        return encoding


def _decode(decoder: codecs.IncrementalDecoder, chunk: bytes) -> bytes:
    try:
        return decoder.decode(chunk, final=not chunk).encode()
    except UnicodeError as error:
        raise Unreadable(
            f"it is not all in one encoding ({error}). Pin the encoding in the source's layout"
        ) from None
