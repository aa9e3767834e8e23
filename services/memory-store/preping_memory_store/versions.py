"""A playbook's immutable versions, and the pointer to the live one."""

from preping import v1
from preping.errors import NotFoundError
from preping.playbook.render import render
from preping.text import count_tokens
from preping_memory_store import layout
from preping_memory_store.transaction import Transaction


async def read_head(transaction: Transaction, name: str) -> v1.PlaybookHead:
    return await transaction.get((layout.HEADS, name), v1.PlaybookHead) or v1.PlaybookHead(name=name)


async def read(transaction: Transaction, name: str, number: int) -> v1.Playbook:
    if (playbook := await transaction.get(layout.version(name, number), v1.Playbook)) is None:
        raise NotFoundError(f"The playbook {name[:80]!r} has no version {number}.")
    return playbook


async def read_or_blank(transaction: Transaction, name: str, number: int) -> v1.Playbook:
    return await read(transaction, name, number) if number else v1.Playbook(name=name)


async def add(transaction: Transaction, playbook: v1.Playbook) -> int:
    head = await read_head(transaction, playbook.name)
    head.latest += 1
    playbook.version = head.latest
    playbook.create_time.GetCurrentTime()
    transaction.put(layout.version(playbook.name, playbook.version), playbook)
    transaction.put((layout.HEADS, playbook.name), head)
    return playbook.version


async def make_live(transaction: Transaction, name: str, number: int) -> None:
    head, playbook = await read_head(transaction, name), await read(transaction, name, number)
    head.live, head.bullets, head.tokens = number, len(playbook.bullets), count_tokens(render(playbook))
    transaction.put((layout.HEADS, name), head)
