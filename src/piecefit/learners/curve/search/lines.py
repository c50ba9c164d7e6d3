"""The search for breaks between straight and flat pieces."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats
from piecefit.learners.curve.search import kernels
from piecefit.learners.curve.search.descent import Descent
from piecefit.learners.curve.search.kernels import Room
from piecefit.threads import in_threads

# The most distinct x for which a search that takes their square is exhaustive.
EXACT_POINTS = 5000
# How many places are tried for one break, and before each zoom while polishing.
_SINGLES, _ZOOM = 500, 16
_N_PATHS, _N_RELOCATED = 8, 4


class Effort(NamedTuple):
    """How many places form the first grid and a pair's, and how many starts of each kind."""

    grid: int
    pairs: int
    random_starts: int
    improved: int


# Among few points, a cluster of breaks around one or two of them is often best, and hard to find.
_FEW_POINTS, _THOROUGH, _QUICK = 500, Effort(256, 250, 30, 8), Effort(128, 100, 2, 2)


class Placement(NamedTuple):
    error: float
    breaks: Floats

    @property
    def key(self) -> str:
        """The same for errors that differ only by rounding."""
        return f"{self.error + 1e-5:.9e}"


class Lines:
    """Distinct points with their mean y, and for each piece whether it is flat."""

    def __init__(self, room: Room, y: Floats, weights: Floats, flat: Bools) -> None:
        self.room, self.flat = room, flat
        self.tree = kernels.moment_tree(room.x, y - np.average(y, weights=weights), weights)
        self.n_breaks = len(room.joined)
        self.effort = _THOROUGH if len(room.x) <= _FEW_POINTS else _QUICK

    @property
    def is_exhaustive(self) -> bool:
        is_small = len(self.room.x) <= EXACT_POINTS and not self.room.least_width
        return self.n_breaks <= 1 or (self.n_breaks == 2 and is_small)

    def placements(self) -> list[Placement]:
        """Return some local optima, the best first."""
        start = kernels.pushed(self.room, np.full(self.n_breaks, -np.inf))
        if self.is_exhaustive:
            k = self.n_breaks
            best = self._replaced(start, 0, k, k, len(self.room.x)).breaks if k else start
            return [self.polished(best)]
        found = self._polished_each([*self._starts(), *self._scattered()])
        settled: set[str] = set()
        found += [self._improved(own, settled) for own in found[: self.effort.improved]]
        found = _best_first(found)
        return [self.polished(found[0].breaks, most=len(self.room.x)), *found[1:]]

    def error(self, breaks: Floats) -> float:
        return kernels.total_error(self.room, self.tree, self.flat, breaks)

    def polished(self, breaks: Floats, room: Room | None = None, most: int = _ZOOM) -> Placement:
        return Placement(*kernels.polished(room or self.room, self.tree, self.flat, breaks, most))

    def _polished_each(self, starts: list[Floats]) -> list[Placement]:
        return _best_first(in_threads(self.polished, starts, len(starts) * len(self.room.x)))

    def _replaced(self, breaks: Floats, j: int, old: int, new: int, most: int) -> Placement:
        """Put `new` breaks (one or two) at their best in place of the `old` ones from j on."""
        search = kernels.best_one if new == 1 else kernels.best_two
        error, *places = search(self.room, self.tree, self.flat, breaks, j, j + old, most)
        return Placement(error, np.concatenate([breaks[:j], places, breaks[j + old :]]))

    def _starts(self) -> Iterator[Floats]:
        """Yield the best paths over a grid, each through another dip in some break's error."""
        room, k = self.room, self.n_breaks
        limits = np.append(room.low, room.high)
        inner = room.x[np.linspace(0, len(room.x) - 1, self.effort.grid).round().astype(np.intp)]
        places = np.union1d(inner, limits[(limits > room.x[0]) & (limits < room.x[-1])])
        messages, parents = np.zeros((k, len(places), 6)), {}
        reachable = np.ones((k, len(places)), dtype=bool)
        for backward in (True, False, True):
            found = kernels.grid_pass(room, self.tree, self.flat, places, messages, backward)
            messages, parents[backward], scores = found
            reachable &= np.isfinite(scores)
        scores = np.where(reachable, scores, np.inf)
        padded = np.pad(scores, ((0, 0), (1, 1)), constant_values=np.inf)
        dips = np.argwhere((scores < padded[:, :-2]) & (scores <= padded[:, 2:]))
        seen = set()
        for j, node in dips[np.argsort(scores[tuple(dips.T)], kind="stable")].tolist():
            path = [node] * k
            for i in range(j, 0, -1):
                path[i - 1] = parents[False][i, path[i]]
            for i in range(j, k - 1):
                path[i + 1] = parents[True][i, path[i]]
            if tuple(path) not in seen:
                seen.add(tuple(path))
                yield places[path]
            if len(seen) == _N_PATHS + k:
                return

    def _scattered(self) -> Floats:
        size = self.effort.random_starts * self.n_breaks, self.n_breaks
        return np.sort(np.random.default_rng(0).choice(self.room.x, size))

    def _improved(self, best: Placement, settled: set[str]) -> Placement:
        """`settled` holds the keys of placements whose moves have been tried."""
        while best.key not in settled:
            settled.add(best.key)
            moves = (move for move in self._moves(best.breaks) if move.key not in settled)
            trials = (self.polished(move.breaks) for move in moves)
            best = next(
                (own for own in trials if own.error < best.error * (1 - 1e-9) - 1e-14), best
            )
        return best

    def _moves(self, breaks: Floats) -> Iterator[Placement]:
        """Place one break or two neighbours anew; among like pieces, also move them anywhere."""
        moves = [
            self._replaced(breaks, j, 2, 2, self.effort.pairs) for j in range(self.n_breaks - 1)
        ]
        moves += [self._replaced(breaks, j, 1, 1, _SINGLES) for j in range(self.n_breaks)]
        yield from _best_first(moves)
        if not self._is_uniform:
            return
        thinned = [breaks]
        for count, most in ((1, _SINGLES), (2, self.effort.pairs)):
            thinned = self._thinned(thinned)
            moves = [
                self._replaced(fewer, j, 0, count, most)
                for fewer in thinned
                for j in range(len(fewer) + 1)
            ]
            yield from _best_first(moves)[: _N_RELOCATED * count]

    def _thinned(self, choices: list[Floats]) -> list[Floats]:
        """Return the best few ways to do with one break fewer."""
        fewer = [
            np.concatenate([own[:j], own[j + 1 :]]) for own in choices for j in range(len(own))
        ]
        return [own.breaks for own in self._polished_each(fewer)[:3]]

    @property
    def _is_uniform(self) -> bool:
        room = self.room
        kinds = self.flat, room.joined, room.least_points, room.low, room.high
        return all((kind == kind[0]).all() for kind in kinds)


def is_plain(descent: Descent) -> bool:
    """Whether `Lines` knows all that there is to a problem."""
    plan = descent.plan
    return plan.is_lines and not (
        plan.is_constrained or descent.points.covariates.size or descent.whiten
    )


def lines_of(descent: Descent, y: Floats) -> Lines:
    flat = np.array([form.degree == 0 for form in descent.plan.forms])
    return Lines(descent.room, *descent.points.means(y), flat)


def _best_first(placements: list[Placement]) -> list[Placement]:
    """Sort them, and keep the first of each key."""
    distinct: dict[str, Placement] = {}
    for placement in placements:
        if placement.error < np.inf:
            distinct.setdefault(placement.key, placement)
    return sorted(distinct.values(), key=lambda placement: placement.error)
