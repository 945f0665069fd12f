"""Places a hunk that only adds lines."""

import re
from enum import Enum, auto

from patchkit.merge import text
from patchkit.merge.alignment import Alignment
from patchkit.merge.hunk import Hunk, Placement
from patchkit.merge.layout import NEIGHBOURS_CHANGED, put
from patchkit.merge.overlap import add_the_same_thing
from patchkit.syntax.languages import is_c_file

SAME_SPOT = "upstream added lines at the same spot; check their order"

# Beside a longer rewrite, a brace or a blank line may have been matched by chance.
_SHORT_REWRITE = 8
_SHORTEST_NEIGHBOUR = 4
_LABEL = re.compile(r"(case\b.*|default\s*):")
_LEADS_IN = re.compile(r"template\s*<.*>|#\s*pragma (unroll|omp).*|\[\[.*\]\]|@.*")
_BRANCH = re.compile(r"\s*(\}\s*else\s+if|#\s*elif|elseif)\b")
_JUMP = re.compile(r"(\} ?)?(return\b.*|break|continue|throw\b.*|goto\b.*);")


class Order(Enum):
    OURS_FIRST = auto()
    OURS_LAST = auto()


class Shape(Enum):
    """What some added lines do to the block that they are added to."""

    WHOLE = auto()
    OPENS = auto()
    CLOSES = auto()
    BRANCH = auto()
    """They begin one more branch of it, with `else if` or `#elif`."""
    OTHER = auto()


def insert(hunk: Hunk, alignment: Alignment) -> Placement | None:
    above, below = alignment.became(hunk.start - 1), alignment.became(hunk.start)
    if above is not None and below == above + 1:
        return put(hunk, alignment, below, below)
    stretch = alignment.between_kept(hunk.start, hunk.start)
    if add_the_same_thing(hunk, alignment.theirs.lines[stretch.new_start : stretch.new_end]):
        return None
    if above is not None and below is not None:
        order = _order(hunk, alignment.theirs.lines[above + 1 : below])
        if order is None:
            return None
        line = above + 1 if order is Order.OURS_FIRST else below
        return put(hunk, alignment, line, line, SAME_SPOT)
    if above is not None and not _belongs_to_next(hunk.added, hunk.base.path):
        return _beside_one_neighbour(hunk, alignment, hunk.start - 1, above + 1)
    if below is not None and not _belongs_to_previous(hunk.added):
        return _beside_one_neighbour(hunk, alignment, hunk.start, below)
    return None


def _beside_one_neighbour(hunk: Hunk, alignment: Alignment, neighbour: int, line: int) -> Placement | None:
    """The other neighbour is gone or rewritten."""
    base, path = hunk.base, hunk.base.path
    stretch = alignment.between_kept(hunk.start, hunk.start)
    gone = base.lines[stretch.old_start : stretch.old_end]
    is_telling = len(base.line_at(neighbour).strip()) >= _SHORTEST_NEIGHBOUR
    if not is_telling and len(gone) > _SHORT_REWRITE:
        return None
    # Half of a block, such as a lone `#if`, needs the lines around it to nest as they did.
    if not is_telling or text.nesting(hunk.added, path) != text.BALANCED:
        theirs = alignment.theirs.lines[stretch.new_start : stretch.new_end]
        if text.nesting(gone, path) != text.nesting(theirs, path):
            return None
    return put(hunk, alignment, line, line, NEIGHBOURS_CHANGED)


def _order(hunk: Hunk, theirs: list[str]) -> Order | None:
    """Both sides add lines at one spot. None where they need the same place, or the order cannot be told."""
    path = hunk.base.path
    orders = _orders_by_nesting(hunk.added, theirs, path)
    if _belongs_to_previous(hunk.added):
        orders.discard(Order.OURS_LAST)
    if _belongs_to_previous(theirs):
        orders.discard(Order.OURS_FIRST)
    if _are_labels(hunk.added, path) and _are_labels([hunk.base.line_at(hunk.start - 1)], path):
        # The new label joined a run of them. If upstream split that run, it could belong to either half.
        if not _are_labels(theirs, path):
            return None
    # Two labels share the code below them in either order.
    elif not (_are_labels(hunk.added, path) and _are_labels(theirs, path)):
        if _belongs_to_next(hunk.added, path):
            orders.discard(Order.OURS_FIRST)
        if _belongs_to_next(theirs, path):
            orders.discard(Order.OURS_LAST)
    if orders == set(Order):
        return _likelier_order(hunk, theirs)
    if orders:
        return orders.pop()
    return None


def _orders_by_nesting(ours: list[str], theirs: list[str], path: str) -> set[Order]:
    """What either side puts into a block of its own must not take the other's lines in with it."""
    match _shape(ours, path), _shape(theirs, path):
        case (Shape.WHOLE, Shape.WHOLE) | (Shape.BRANCH, Shape.BRANCH):
            return set(Order)
        case (Shape.WHOLE, Shape.OPENS | Shape.BRANCH) | (Shape.CLOSES, Shape.WHOLE | Shape.BRANCH):
            return {Order.OURS_FIRST}
        case (Shape.OPENS | Shape.BRANCH, Shape.WHOLE) | (Shape.WHOLE | Shape.BRANCH, Shape.CLOSES):
            return {Order.OURS_LAST}
    return set()


def _shape(lines: list[str], path: str) -> Shape:
    nesting = text.nesting(lines, path)
    if not text.leaves_block(lines, path):
        return Shape.WHOLE if nesting == text.BALANCED else Shape.OPENS
    if nesting == text.BALANCED and _BRANCH.match(text.code_of(lines, path)):
        return Shape.BRANCH
    if nesting != text.BALANCED and max(nesting) <= 0:
        return Shape.CLOSES
    return Shape.OTHER


def _likelier_order(hunk: Hunk, theirs: list[str]) -> Order:
    """Ours stays beside the neighbour that it shares more names with, but is never put behind a `return`."""
    their_code = _code_lines(theirs, hunk.base.path)
    if their_code and _JUMP.fullmatch(their_code[-1]) and not _LABEL.match(their_code[0]):
        return Order.OURS_FIRST
    own = text.names(hunk.added)
    shared_above = own & text.names([hunk.base.line_at(hunk.start - 1)])
    shared_below = own & text.names([hunk.base.line_at(hunk.start)])
    if len(shared_below) > len(shared_above):
        return Order.OURS_LAST
    return Order.OURS_FIRST


def _code_lines(lines: list[str], path: str) -> list[str]:
    return [text.squeeze(line) for line in text.code_of(lines, path).split("\n") if line.strip()]


def _are_labels(lines: list[str], path: str) -> bool:
    code = _code_lines(lines, path)
    return is_c_file(path) and bool(code) and all(_LABEL.fullmatch(line) for line in code)


def _belongs_to_next(lines: list[str], path: str) -> bool:
    """Whether the lines end in something that is about the line below them."""
    code = _code_lines(lines, path)
    if not code:
        return False
    last = code[-1]
    return bool(_LABEL.fullmatch(last) or _LEADS_IN.fullmatch(last)) or text.is_braceless_head(last, path)


def _belongs_to_previous(lines: list[str]) -> bool:
    return text.tokens(lines)[:1] in (["else"], ["elif"], ["catch"], ["except"])
