"""The few slices of a bill that explain its change, searched for in all dimensions together.

A slice scores its excess squared over its size. Taking in cost that did not move lowers that, and so does leaving out
cost that did, so the best slice is as narrow as the truth. Each one is set aside before the next is looked for.
"""

from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np

MOST_SLICES, MOST_CONDITIONS = 12, 4
# A slice below the second share of the bill is named only if it is not small beside the largest, or
# beside the ups and downs of all that is left.
LEAST_SHARE_OF_BILL, PLAIN_SHARE_OF_BILL, LEAST_SHARE_OF_LARGEST = 0.005, 0.015, 0.1
# Growth between these two must stand clear of how much the bill's other parts vary.
LEAST_GROWTH, PLAIN_GROWTH, CLEAR_DEVIATIONS = 0.02, 0.2, 4
# A condition multiplies the score by its dimension's worth, so few conditions and the reader's own terms win.
WORTH = {"pipeline": 0.99, "service": 0.97, "account": 0.94, "sku": 0.935, "resource": 0.93, "team": 0.92}
OTHER_WORTH, BLANK_WORTH, OVERLAP_WORTH = 0.9, 0.85, 0.9
BLANK = 0
# Of a thing's cost in both periods, the part that moved between its owners or tags.
HANDED_OVER_SHARE = 0.2
READERS_TERMS = ("pipeline", "service")
PLACE = ("provider", "account", "region", "service", "sku")

Conditions = dict[str, int]


@dataclass(frozen=True)
class Leaves:
    """The finest parts of a bill. `codes` numbers each dimension's values, with `BLANK` for none.

    `expected` is the earlier cost at this period's length. A leaf may be the sum of several small `parts`.
    """

    codes: Mapping[str, np.ndarray]
    expected: np.ndarray
    current: np.ndarray
    parts: np.ndarray

    @property
    def excess(self) -> np.ndarray:
        return self.current - self.expected

    @property
    def size(self) -> np.ndarray:
        return np.abs(self.current) + np.abs(self.expected)

    @property
    def total(self) -> float:
        """The size of the bill, with credits counted as cost."""
        return max(np.abs(self.expected).sum(), np.abs(self.current).sum())

    def matching(self, conditions: Conditions) -> np.ndarray:
        inside = np.ones(len(self.current), bool)
        for dimension, code in conditions.items():
            inside &= self.codes[dimension] == code
        return inside

    def groups(self, dimensions: Iterable[str]) -> np.ndarray:
        """A number for each combination of those of the dimensions that the bill has."""
        groups = np.zeros(len(self.current), np.int64)
        for dimension in dimensions:
            if dimension in self.codes:
                groups = _split(groups, self.codes[dimension])
        return groups


@dataclass(frozen=True)
class Found:
    """A slice. Its `leaves` are those that match the `conditions`, less any that an earlier slice took.

    It `is_minor` if its amount alone is too small to name it for.
    """

    conditions: Conditions
    leaves: np.ndarray
    is_minor: bool = False

    def lies_in(self, others: np.ndarray, size: np.ndarray) -> bool:
        """Whether nearly all of it is among other leaves."""
        return bool(size[self.leaves & ~others].sum() < 0.1 * size[self.leaves].sum())


def find(leaves: Leaves) -> list[Found]:
    """The slices whose cost moved, in the order in which they were set aside, with the minor ones last.

    >>> codes = {"service": np.array([1, 1, 2, 2]), "region": np.array([1, 2, 1, 2])}
    >>> [found.conditions for found in find(Leaves(codes, np.full(4, 10.0), np.array([10, 30, 10, 10.0]), np.ones(4)))]
    [{'service': 1, 'region': 2}]
    """
    search = _Search(without_swaps(leaves))
    moves: list[_Move] = []
    for _ in range(MOST_SLICES):
        conditions = search.next_slice()
        if conditions is None:
            break
        if not conditions:
            search.allow_for_general_growth()
            continue
        inside, rate = search.set_aside(conditions)
        # To grow less than the rest, or to take over another's cost, is no change.
        if (amount := np.sign(rate) * leaves.excess[inside].sum()) >= search.least_excess:
            moves = _joined(leaves, moves, _Move(Found(conditions, inside), amount, rate))
    for dimension in READERS_TERMS:
        moves = _gathered(leaves, moves, dimension) if dimension in leaves.codes else moves
    largest = max((move.amount for move in moves), default=0)
    least = min(max(LEAST_SHARE_OF_LARGEST * largest, 2 * search.background), PLAIN_SHARE_OF_BILL * leaves.total)
    return _in_turn(leaves, [replace(move.found, is_minor=move.amount < least) for move in moves])


@dataclass(frozen=True, eq=False)
class _Move:
    """A slice with the size of its excess, and its `_Search.rate`."""

    found: Found
    amount: float
    rate: float


def _joined(leaves: Leaves, earlier: list[_Move], move: _Move) -> list[_Move]:
    """The moves with a further one. It takes in those of its own parts that only went somewhat further than it did."""
    inside, kept, amount = leaves.matching(move.found.conditions), [], move.amount
    for other in earlier:
        if other.found.lies_in(inside, leaves.size) and move.rate / other.rate > 0.4 and other.amount < 1.5 * amount:
            amount += other.amount
        else:
            kept.append(other)
    return [*kept, replace(move, amount=amount)]


def _gathered(leaves: Leaves, moves: list[_Move], dimension: str) -> list[_Move]:
    """The moves, with three or more that go one way and make up much of one pipeline or service told as that."""
    codes, size = leaves.codes[dimension], leaves.size
    for code in sorted({int(codes[(size * move.found.leaves).argmax()]) for move in moves} - {BLANK}):
        inside = codes == code
        parts = [move for move in moves if move.found.lies_in(inside, size)]
        if len(parts) < 3 or len({move.rate > 0 for move in parts}) > 1 or size[inside].sum() > 0.5 * size.sum():
            continue
        amount = np.sign(parts[0].rate) * leaves.excess[inside].sum()
        share = sum(size[move.found.leaves].sum() for move in parts) / size[inside].sum()
        if share > 0.2 and amount > 0.75 * sum(move.amount for move in parts):
            whole = _Move(Found({dimension: code}, inside), amount, parts[0].rate * share)
            moves = [whole if move is parts[0] else move for move in moves if move not in parts[1:]]
    return moves


def _in_turn(leaves: Leaves, slices: Iterable[Found]) -> list[Found]:
    found, is_free = [], np.ones(len(leaves.current), bool)
    for each in sorted(slices, key=lambda each: each.is_minor):
        if (inside := leaves.matching(each.conditions) & is_free).any():
            found.append(replace(each, leaves=inside))
            is_free &= ~inside
    return found


def without_swaps(leaves: Leaves) -> Leaves:
    """The leaves without what only changed its name: cost with a new owner or tag, and replaced resources."""
    blank = np.full(len(leaves.current), BLANK)
    resource, pipeline, team = (leaves.codes.get(name, blank) for name in ("resource", "pipeline", "team"))
    # A thing is known by the most particular of these names that it has.
    thing = np.select([resource != BLANK, pipeline != BLANK], [3 * resource, 3 * pipeline + 1], 3 * team + 2)
    things = _split(leaves.groups(PLACE), thing)
    leaves = _under_present_names(leaves, _offset(leaves, things, np.ones(len(blank), bool)), things)
    came_or_went = ((leaves.expected == 0) | (leaves.current == 0)) & (resource != BLANK)
    if all(len(np.unique(leaves.codes.get(name, blank))) == 1 for name in (*PLACE, "pipeline")):
        return leaves  # Nothing shows that two resources do the same work.
    return _offset(leaves, leaves.groups([*PLACE, "pipeline", "team"]), came_or_went | (leaves.parts > 1))


def _under_present_names(plain: Leaves, offset: Leaves, things: np.ndarray) -> Leaves:
    """The offset leaves, with all of a thing that changed hands under its present owner and tags.

    Otherwise the new owner's part would be a slice, which seems to have come from nothing.
    """
    moved = np.bincount(things, np.abs(offset.expected - plain.expected))
    has_changed_hands = (moved > HANDED_OVER_SHARE * np.bincount(things, plain.size))[things]
    by_rise = np.argsort(plain.excess, kind="stable")
    taker = np.zeros(len(moved), int)
    taker[things[by_rise]] = by_rise
    named_after = np.where(has_changed_hands, taker[things], np.arange(len(things)))
    return replace(offset, codes={name: codes[named_after] for name, codes in offset.codes.items()})


def _offset(leaves: Leaves, groups: np.ndarray, among: np.ndarray) -> Leaves:
    """The leaves with rises and falls set against each other in each group."""
    excess = np.where(among, leaves.excess, 0)
    rises, falls = (np.bincount(groups, np.maximum(sign * excess, 0))[groups] for sign in (1, -1))
    share = np.minimum(rises, falls) / np.maximum(np.where(excess > 0, rises, falls), 1e-12)
    return replace(leaves, expected=leaves.expected + share * excess)


def _split(groups: np.ndarray, codes: np.ndarray) -> np.ndarray:
    return np.unique(groups * (codes.max(initial=0) + 1) + codes, return_inverse=True)[1]


def _worth(dimension: str) -> float:
    return WORTH.get(dimension, OTHER_WORTH)


def _usual_variation(leaves: Leaves) -> float:
    """The deviation of a lasting leaf's excess, as a share of its size. Few leaves show none."""
    lasting = (leaves.expected > 0) & (leaves.current > 0)
    if lasting.sum() < 20:
        return 0
    shares = leaves.excess[lasting] / leaves.size[lasting]
    return 1.48 * float(np.median(np.abs(shares - np.median(shares)) * np.sqrt(leaves.parts[lasting])))


class _Search:
    """The leaves that no slice has taken yet, and the best slice among them."""

    def __init__(self, leaves: Leaves) -> None:
        self.leaves, self.excess, self.size = leaves, leaves.excess, leaves.size
        self.least_excess = max(LEAST_SHARE_OF_BILL * leaves.total, 0.01)
        self.is_free = np.ones(len(self.size), bool)
        self.variance = (_usual_variation(leaves) * self.size) ** 2 / leaves.parts
        varied = [name for name, codes in leaves.codes.items() if len(np.unique(codes)) > 1]
        self.dimensions = sorted(varied, key=_worth, reverse=True)

    def free_part(self, conditions: Conditions) -> np.ndarray:
        return self.leaves.matching(conditions) & self.is_free

    def set_aside(self, conditions: Conditions) -> tuple[np.ndarray, float]:
        """Take a slice's leaves out of the search. Gives them and their rate."""
        inside = self.free_part(conditions)
        self.is_free &= ~inside
        return inside, self.rate(inside)

    @property
    def background(self) -> float:
        """How far the ups and downs of the free leaves would move their sum by chance."""
        return float(np.linalg.norm((self.excess / np.sqrt(self.leaves.parts))[self.is_free]))

    def next_slice(self) -> Conditions | None:
        """None if nothing more stands out, and no conditions if everything moved alike."""
        conditions = self._best(self.is_free, self.excess, self._stands_out)
        if conditions is None:
            return None
        while narrower := self._core(conditions):
            conditions = narrower
        if "resource" in conditions:
            conditions = self._with_its_like(conditions)
        return self._shortest(conditions) or self._main_part()

    def allow_for_general_growth(self) -> None:
        self.excess = self.excess - self.rate(self.is_free) * self.size

    def rate(self, inside: np.ndarray) -> float:
        """The excess as a share of the size: 1 for what is new, and -1 for what is gone."""
        return self.excess[inside].sum() / max(self.size[inside].sum(), 1e-12)

    def _stands_out(self, total: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
        excess = np.abs(total(self.excess))
        growth = 2 * excess / np.maximum(total(self.size), 1e-12)
        is_clear = (growth >= LEAST_GROWTH) & (excess >= CLEAR_DEVIATIONS * np.sqrt(total(self.variance)))
        return (excess >= self.least_excess) & (is_clear | (growth >= PLAIN_GROWTH))

    def _best(self, among: np.ndarray, excess: np.ndarray, is_allowed: Callable[..., np.ndarray]) -> Conditions | None:
        """The allowed slice with the highest score. `is_allowed` gets a function that sums a column for each slice."""
        best: Conditions | None = None
        best_score = 0.0
        size = np.maximum(self.size, 1e-12)
        # No part of a slice scores more than its leaves would, each by itself.
        ceiling, movement = excess**2 / size, np.abs(excess)

        def visit(named: list[str], rows: np.ndarray, groups: np.ndarray, worth: np.ndarray) -> None:
            nonlocal best, best_score

            def total(column: np.ndarray) -> np.ndarray:
                return np.bincount(groups, column[rows] * among[rows])

            sample = np.zeros(groups.max() + 1, int)
            sample[groups] = np.arange(len(rows))
            overlaps = np.bincount(groups, ~self.is_free[rows]) > 0
            scores = worth[sample] * total(excess) ** 2 / np.maximum(total(size), 1e-12) * is_allowed(total)
            scores *= np.where(overlaps & bool(named), OVERLAP_WORTH, 1)
            if scores.max() > best_score:
                leaf = rows[sample[scores.argmax()]]
                best, best_score = {name: int(self.leaves.codes[name][leaf]) for name in named}, scores.max()
            if len(named) == MOST_CONDITIONS:
                return
            reach = np.where(total(movement) >= self.least_excess / 2, total(ceiling), 0)[groups] * worth
            for dimension in self.dimensions[self.dimensions.index(named[-1]) + 1 if named else 0 :]:
                codes = self.leaves.codes[dimension][rows]
                blank_worth = BLANK_WORTH if dimension in ("pipeline", "team", "service") else 0
                factor = _worth(dimension) * np.where(codes == BLANK, blank_worth, 1)
                if (kept := reach * factor > best_score).any():
                    visit([*named, dimension], rows[kept], _split(groups[kept], codes[kept]), (worth * factor)[kept])

        if len(rows := np.flatnonzero(among | ~self.is_free)):
            visit([], rows, np.zeros(len(rows), np.int64), np.ones(len(rows)))
        return best

    def _core(self, conditions: Conditions) -> Conditions | None:
        """A large part of the slice that moved far more than the rest of it. Two causes can share an account."""
        inside = self.free_part(conditions)
        rate, size = self.rate(inside), self.size[inside].sum()

        def is_core(total: Callable[[np.ndarray], np.ndarray]) -> np.ndarray:
            own_excess, own_size = np.sign(rate) * total(self.excess), np.maximum(total(self.size), 1e-12)
            rest_rate = (abs(rate) * size - own_excess) / np.maximum(size - own_size, 1e-12)
            beyond_rest = own_excess - rest_rate * own_size
            is_large = (own_excess >= 0.3 * abs(rate) * size) & (own_size < 0.9 * size)
            return is_large & (beyond_rest >= 0.4 * own_excess) & self._stands_out(total)

        core = self._best(inside, self.excess - rate * self.size, is_core)
        return conditions | core if core else None

    def _with_its_like(self, conditions: Conditions) -> Conditions:
        """What a resource has in common with two or more that moved as it did. They are one cause, not several."""
        inside, codes, places = self.free_part(conditions), self.leaves.codes, self.leaves.groups(PLACE)
        rate = self.rate(inside)
        has_moved = self.is_free & (self.excess * rate > self.size * rate**2 / 2)
        alike = has_moved & np.isin(places, places[inside & has_moved])
        excess = self.excess[alike].sum()
        if len(np.unique(codes["resource"][alike])) < 3 or self.excess[inside].sum() / excess > 2 / 3:
            return conditions
        shared = {name: np.unique(codes[name][alike]) for name in self.dimensions}
        common = {name: int(values[0]) for name, values in shared.items() if len(values) == 1 and values[0] != BLANK}
        is_fair = 0.75 < self.excess[self.free_part(common)].sum() / excess < 1.5
        return common if is_fair and self._shortest(common) else conditions

    def _shortest(self, conditions: Conditions) -> Conditions:
        """The conditions without those that leave out next to nothing."""
        inside = self.leaves.matching(conditions)
        size, excess = self.size[inside].sum(), self.excess[inside].sum()
        for dimension in sorted(conditions, key=_worth):
            fewer = {name: code for name, code in conditions.items() if name != dimension}
            added = self.leaves.matching(fewer) & ~inside
            share = max(1 - _worth(dimension), 0.05)
            if self.size[added].sum() <= share * size and abs(self.excess[added].sum()) <= share * abs(excess):
                conditions = fewer
        return conditions

    def _main_part(self) -> Conditions:
        """Where everything moved alike, the pipeline or service that makes up half of the bill."""
        for dimension in READERS_TERMS:
            if dimension in self.leaves.codes:
                sizes = np.bincount(self.leaves.codes[dimension], self.size * self.is_free)
                sizes[BLANK] = 0
                if sizes.max() > 0.499 * self.size[self.is_free].sum():
                    return {dimension: int(sizes.argmax())}
        return {}
