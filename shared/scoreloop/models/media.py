"""The image or video that a row points to. A row is not trusted to name just any file or address."""

import base64
import hashlib
import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from urllib.parse import urlsplit

from scoreloop.core.records import Record

MOST_INLINE_BYTES = 15 * 2**20
_TYPES = {
    **{f".{ending}": f"image/{ending}" for ending in ("png", "jpeg", "webp", "gif", "heic")},
    **{f".{ending}": f"video/{ending}" for ending in ("mp4", "webm", "mpeg")},
    ".jpg": "image/jpeg",
    ".mov": "video/quicktime",
}
_DATA_URI = re.compile(r"data:((?:image|video)/[\w.+-]+);base64,")


class MediaAccess(Record):
    """On a laptop, files under `folder` and any address. In a deployment, objects in `buckets` alone."""

    folder: str | None = None
    buckets: list[str] = []


@dataclass(frozen=True)
class Media:
    mime_type: str
    identity: str
    uri: str | None = None  # which the model's service fetches, and whose content we cannot vouch for
    content: Path | str = ""  # a file, or base64

    def as_base64(self) -> str:
        return self.content if isinstance(self.content, str) else base64.b64encode(self.content.read_bytes()).decode()


def find_media(text: str, access: MediaAccess) -> Media:
    """Raises ValueError with the reason."""
    text = text.strip()
    if inline := _DATA_URI.match(text):
        return Media(inline[1], hashlib.sha256(text.encode()).hexdigest(), content=text[inline.end() :])
    name = urlsplit(text).path if text.startswith("https://") else text
    mime_type = _TYPES.get(PurePosixPath(name).suffix.lower())
    if mime_type is None:
        raise ValueError(f"the response is not the address of an image or a video ({' '.join(_TYPES)})")
    if text.startswith("gs://") and text.split("/")[2] in access.buckets:
        return Media(mime_type, text, uri=text)
    if access.folder is None:
        raise ValueError("the media is not in the datasets bucket or in allowed_buckets")
    if text.startswith(("gs://", "https://")):
        return Media(mime_type, text, uri=text)
    path = Path(access.folder, text).resolve()
    if not path.is_relative_to(access.folder):
        raise ValueError("the media is outside the dataset's folder")
    try:
        if path.stat().st_size > MOST_INLINE_BYTES:
            raise ValueError(f"the media is over {MOST_INLINE_BYTES >> 20} MiB; put it in Cloud Storage")
        return Media(mime_type, hashlib.sha256(path.read_bytes()).hexdigest(), content=path)
    except OSError as error:
        raise ValueError(f"cannot read the media: {error.strerror}") from None
