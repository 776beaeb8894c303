"""The order in which a cycle handles a tree's heads."""

from collections.abc import Iterable, Iterator

from accelsched.quota._engine.assignment.assign import Head
from accelsched.quota._engine.ledger import Usage, charge, dominant_share, is_over
from accelsched.quota._engine.tree import ResourceNode

_Rank = tuple[bool, float, tuple[int, float, str, str]]


def in_order(heads: list[Head], usage: Usage, fair: bool) -> Iterable[Head]:
    """Without fair sharing, by borrowing level, then priority, then queue time. With it, by `_tournament`."""
    if len(heads) < 2:
        return heads
    return (
        _tournament(heads, usage) if fair else sorted(heads, key=lambda head: (head.level, head.entry.order))
    )


def _tournament(heads: list[Head], usage: Usage) -> Iterator[Head]:
    """Pick each next head afresh: every cohort passes up the best of those that its children offer.

    A queue's own usage does not change before its head is handled, so queues are ranked only once.
    """
    offers: dict[ResourceNode, list[tuple[_Rank, Head]]] = {}
    for head in heads:
        queue = head.entry.queue
        offers.setdefault(queue.parent or queue, []).append((_rank(head, queue, usage), head))
    for ranked in offers.values():
        ranked.sort(reverse=True)
    while offers:
        best = {node: ranked[-1] for node, ranked in offers.items()}
        while len(best) > 1:
            node = max(best, key=lambda each: len(each.lineage))
            if node.parent is None:
                break
            head = best.pop(node)[1]
            offer = (_rank(head, node, usage), head)
            best[node.parent] = min(offer, best.get(node.parent, offer))
        head = min(best.values())[1]
        node = head.entry.queue.parent or head.entry.queue
        offers[node].pop()
        if not offers[node]:
            del offers[node]
        yield head


def _rank(head: Head, node: ResourceNode, usage: Usage) -> _Rank:
    """Rank a queue or cohort as if the head ran: first if it need not borrow, then by the lower share."""
    charges = head.booking.charges
    charge(usage, charges)
    over = is_over(usage, node, [cell for cell, amount in charges if amount])
    share = dominant_share(usage, node)[0]
    charge(usage, charges, -1)
    return over, share, head.entry.order
