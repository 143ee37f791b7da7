"""Which encoding a file is in, and its bytes as the text that a model sees."""

import re
from codecs import BOM_UTF8, BOM_UTF16_BE, BOM_UTF16_LE, getincrementaldecoder
from itertools import islice

from msgspec import Struct

from nodwyn.tools.call import ToolError

SNIFF_BYTES = 8192
UNKNOWN = "\ufffd"
UNDECODABLE = re.compile("[\udc80-\udcff]")

_SAMPLED_PIECES = 200
_NOT_ASCII = re.compile(rb"[\x80-\xff][^\n]{0,200}[\x80-\xbf]{0,3}")
_LEAST_CONFIDENCE = 0.02  # chardet's figures are low for short texts, even where it is right
_LEAST_EVIDENCE_BYTES = 6
_WESTERN = "cp1252"  # the likeliest, where there is too little to go by
# Each is a superset of ASCII in which the bytes of LF and CR mean nothing else.
_NAMES = {
    _WESTERN: "Latin-1 (cp1252)",
    **{f"cp{page}": f"Windows-{page}" for page in (874, 1250, 1251, *range(1253, 1258))},
    "iso8859-2": "ISO-8859-2",
    "koi8-r": "KOI8-R",
    "gb18030": "GB18030",
    "big5hkscs": "Big5",
    "cp932": "Shift-JIS",
    "euc_jis_2004": "EUC-JP",
    "cp949": "EUC-KR",
}


class Encoding(Struct, frozen=True):
    codec: str = "utf-8"
    name: str = "UTF-8"
    is_sure: bool = True  # else a character that the file does not have yet might be miswritten
    notice: str = ""  # for the model, unless the file is plain UTF-8

    def decode(self, data: bytes) -> str:
        """Reversibly: `encode` gives the same bytes back."""
        return data.decode(self.codec, "surrogateescape")

    def encode(self, text: str) -> bytes:
        return text.encode(self.codec, "surrogateescape")

    def whole_length(self, data: bytes) -> int:
        """Of the beginning of `data` that splits no character and no CRLF."""
        decoder = getincrementaldecoder(self.codec)("surrogateescape")
        decoder.decode(data)
        return len(data) - len(decoder.getstate()[0]) - data.endswith(b"\r")


UTF8 = Encoding()


def encoding_of(data: bytes) -> Encoding:
    if data.isascii():
        return UTF8
    sample = _sample(data)
    text = UTF8.decode(sample)
    if not (invalid := len(UNDECODABLE.findall(text))):
        return UTF8
    valid = sum(not character.isascii() for character in text) - invalid
    has_bom = data.startswith(BOM_UTF8)
    if has_bom or valid >= invalid:
        notice = f"[{UNKNOWN} stands for a byte that is not UTF-8]"
        return Encoding(is_sure=has_bom or valid >= 4 * invalid, notice=notice)
    codec, is_sure = _guess(sample)
    name = _NAMES[codec]
    if codec == "gb18030" and UNKNOWN not in sample.decode("gbk", "replace"):
        codec, name = "gbk", "GBK"  # what made the file may not read the larger set
    how = "" if is_sure else ", which is a guess"
    return Encoding(codec, name, is_sure, f"[not UTF-8; read as {name}{how}]")


def _sample(data: bytes) -> bytes:
    """The first words that are not ASCII, with the rest of their lines."""
    pieces, end = [], 0
    for found in islice(_NOT_ASCII.finditer(data), _SAMPLED_PIECES):
        before = data[max(found.start() - 30, end) : found.start()]
        pieces.append(before.rpartition(b"\n")[2] + found[0])
        end = found.end()
    return b"\n".join(pieces) + b"\n"


def _guess(sample: bytes) -> tuple[str, bool]:
    import chardet

    found = chardet.detect_all(sample, True, include_encodings=_NAMES, compat_names=False)
    best, second, *_ = [*(guess["confidence"] for guess in found), 0, 0]
    if best < _LEAST_CONFIDENCE or (codec := str(found[0]["encoding"])) not in _NAMES:
        return _WESTERN, False
    if codec != _WESTERN and sum(byte >= 0x80 for byte in sample) < _LEAST_EVIDENCE_BYTES:
        return _WESTERN, False
    return codec, best >= 3 * second


def require_text(head: bytes, name: str, size: int) -> None:
    if head.startswith((BOM_UTF16_LE, BOM_UTF16_BE)):
        raise ToolError(
            f"{name} is UTF-16, and file tools take UTF-8. Use `iconv -f UTF-16 -t UTF-8` on it."
        )
    if head.find(b"\0", 0, SNIFF_BYTES) >= 0:
        raise ToolError(f"{name} is a binary file of {size:,} bytes. Inspect it with a command.")


def shown(text: str) -> str:
    """With LF endings, and U+FFFD for each byte that could not be decoded."""
    if "\r" in text:
        text = text.replace("\r\n", "\n")
    return text if text.isascii() else UNDECODABLE.sub(UNKNOWN, text)
