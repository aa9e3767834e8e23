"""A message as stored bytes. A large playbook or record is compressed."""

import zlib
from typing import TypeVar

from google.protobuf.message import DecodeError, Message

from preping import v1
from preping.errors import DamagedStoreError

M = TypeVar("M", bound=Message)

# No message starts with it, since there is no field 0.
_COMPRESSED = b"\x00"
_LARGE_BYTES = 32 * 2**10


def pack(message: Message) -> bytes:
    plain = message.SerializeToString()
    # These are most of a store, and are seldom written twice.
    if len(plain) >= _LARGE_BYTES and isinstance(message, v1.Playbook | v1.Record):
        return _COMPRESSED + zlib.compress(plain, 4)
    return plain


def unpack(stored: bytes, kind: type[M]) -> M:
    try:
        return kind.FromString(zlib.decompress(stored[1:]) if stored[:1] == _COMPRESSED else stored)
    except (DecodeError, zlib.error, TypeError):
        raise DamagedStoreError(
            f"The store is damaged: a stored {kind.__name__} cannot be read. Run `preping restore BACKUP` on an empty "
            "store, or build again in one."
        ) from None
