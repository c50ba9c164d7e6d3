"""Moving what is not linear in a draft: its knots, its steps and its gates."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from piecefit.arrays import Bools, Floats, Ints
from piecefit.fitting.compiled import summing_kernel
from piecefit.fitting.search.splits import between
from piecefit.fitting.search.ties import best_few, first_best
from piecefit.learners.piecewise.search.draft import Draft
from piecefit.learners.piecewise.search.gates import (
    GATE_SIZE,
    TERM_PRICE,
    Gate,
    logistic,
    with_best_threshold,
)
from piecefit.learners.piecewise.search.products import Feature, Path, cyclic_slope
from piecefit.learners.piecewise.search.sample import Sample
from piecefit.learners.piecewise.search.working import Working
from piecefit.learners.piecewise.settings import Settings
from piecefit.model.functions import Factor, Hinge, Indicator
from piecefit.model.schema import YEAR
from piecefit.threads import in_threads

_MOST_PASSES, _NEWTON_STEPS, _DAMPINGS = 4, 4, 5
# Passes end when one gains less than this share of the error.
_TOLERANCE = 0.01
# In noise variances: savings that average more than this are a jump.
_CLEAN_JUMP = 10
# A smooth gate's standardised slope b costs log(2 + b^2) noise variances times this: small ones
# shrink, yet a gate can still grow steep. A column joins the gate at this squared z-score.
_SLOPE_PRICE, _LEAST_EVIDENCE = 1.5, 3.0


class _Turn(NamedTuple):
    """A smooth gate's free terms, their slopes, and the raw prediction's derivatives by those."""

    path: Path
    terms: Ints
    slopes: Floats
    columns: Floats


class Refiner:
    def __init__(self, sample: Sample, settings: Settings) -> None:
        self.sample, self.settings = sample, settings
        self.least = settings.least_rows(sample.training)
        self.damping = 1e-3

    def refined(self, fit: Working, price: float) -> Working:
        """Make passes until one gains little."""
        is_blend = fit.draft.smooth and bool(fit.draft.gates)
        for _ in range(_MOST_PASSES * (1 + is_blend)):
            before = fit
            draft = (
                self._with_gates_placed(fit, price)
                if fit.draft.gates and not is_blend
                else fit.draft
            )
            draft = self._with_steps_placed(fit) if draft is fit.draft else draft
            if draft is not fit.draft:
                fit = Working.of(draft, self.sample)
                fit = fit.refitted(draft, price)
            fit = self._descended(fit, price)
            enough = _TOLERANCE / (1 + 2 * is_blend) * fit.unit * len(self.sample)
            if fit.is_exact or before.deviance - fit.deviance <= enough:
                break
        return fit

    def _savings(self, fit: Working, index: Ints | slice, yes: Floats, no: Floats) -> Floats:
        """Return what each row would save if `yes`, and not `no`, were added to its prediction."""
        y, raw, deviance = self.sample.training.y[index], fit.raw[index], fit.draft.family.deviance
        with np.errstate(all="ignore"):
            savings = deviance(y, raw + no) - deviance(y, raw + yes)
        most = fit.deviance + fit.signal * float(fit.weights.sum())  # A link may have overflowed.
        savings[np.isnan(savings)] = 0
        return self.sample.weights[index] * savings.clip(-most, most)

    def _with_steps_placed(self, fit: Working) -> Draft:
        """Move the one step that gains most, to the gap between rows that suits it best."""
        if not (steps := fit.draft.steps):
            return fit.draft
        moved: dict[Factor, Factor] = {}
        most = max(fit.noise, 1e-3 * fit.deviance)
        all_slopes = fit.draft.slopes([*map(Indicator, steps)], self.sample)
        for step, slopes in zip(steps, all_slopes, strict=True):
            n_rows = np.count_nonzero(acts := slopes != 0)
            if slopes @ (fit.weights * slopes) < n_rows * fit.noise or n_rows < 2:
                continue  # So low a step cannot be placed more finely than its bin.
            index = np.flatnonzero(acts) if n_rows < len(acts) else slice(None)
            passes, slopes = self.sample.passes(step)[index], slopes[index]
            savings = self._savings(fit, index, slopes * ~passes, -slopes * passes)
            values, places = self.sample.ranked(step.column)
            present = np.flatnonzero(np.bincount(places[index]))
            values = values[present]
            below = np.cumsum(np.bincount(places[index], savings)[present])[:-1]
            gains = (below if step.is_below else savings.sum() - below) - savings @ passes
            if len(gains) and gains[gap := first_best(gains)] > most:
                new, most = replace(step, value=between(*values[gap : gap + 2])), gains[gap]
                moved = {Indicator(step): Indicator(new)}
        return fit.draft.with_factors(moved) if moved else fit.draft

    def _with_gates_placed(self, fit: Working, price: float) -> Draft:
        """Fit each sharp gate again, from the root down, and remove the one least worth keeping."""
        draft, values = fit.draft, fit.draft.node_values(self.sample)
        least, bypass = 0.0, None
        for path in sorted(draft.gates, key=len):
            index = np.flatnonzero(draft.degrees(self.sample).of(path))
            yes, no = (values[*path, side][index] - values[()][index] for side in (True, False))
            savings = self._savings(fit, index, yes, no)
            draft = self._with_gate_placed(draft, path, index, savings, fit.noise, price)
            passes = draft.gates[path].passes(self.sample)[index]
            for side, rows in ((True, passes), (False, ~passes)):
                lost = (*path, side)
                size = sum(f.size for f in draft.terms if (f.leaf or ())[: len(lost)] == lost)
                worth = max(float(savings @ rows) * (1 if side else -1), 0)
                worth -= price * (size + draft.gates[path].n_terms)
                if self.sample.counts[index] @ rows < self.least:
                    worth = -np.inf
                if worth < least:
                    least, bypass = worth, lost
        return _without_branch(draft, bypass) if bypass else draft

    def _with_gate_placed(
        self, draft: Draft, path: Path, index: Ints, savings: Floats, noise: float, price: float
    ) -> Draft:
        gate, room = draft.gates[path], self.settings.max_parameters - draft.size
        most = float(savings @ gate.passes(self.sample)[index])
        for option, passes in self._options(gate, index, savings, noise):
            added = option.n_terms - gate.n_terms
            saved = float(savings @ passes) - added * (TERM_PRICE * noise + GATE_SIZE * price)
            trial = replace(draft, gates={**draft.gates, path: option})
            if saved > most + 1e-6 * noise and added <= room and self._is_covered(trial):
                most, draft = saved, trial
        return draft

    def _options(
        self, gate: Gate, index: Ints, savings: Floats, noise: float
    ) -> Iterator[tuple[Gate, Bools]]:
        if gate.slopes is None or len(index) < 2:
            return
        inputs = self.sample.slant_matrix
        inputs = inputs.take(index, axis=1) if len(index) < len(self.sample) else inputs
        starts = [gate.slopes]
        if (most := self.settings.max_boundary_terms) > 1:
            starts.append(logistic(inputs, savings, gate.slopes, most, _NEWTON_STEPS))
            if np.abs(savings).mean() > _CLEAN_JUMP * noise:
                # The rows that could place the gate exactly have small savings, yet sure ones.
                starts.append(logistic(inputs, savings, gate.slopes, most, _NEWTON_STEPS, noise))
                # And they may be too few to vouch for a term, which the savings will then judge.
                most = min(most, gate.n_terms + 1)
                starts.append(
                    logistic(inputs, savings, gate.slopes, most, 2 * _NEWTON_STEPS, noise, 0.01)
                )
        for start in starts:
            if moved := with_best_threshold(
                start, inputs, savings, self.sample.counts[index], self.least
            ):
                yield Gate(slopes=moved[0]), moved[1]

    def _is_covered(self, draft: Draft) -> bool:
        degrees = draft.degrees(self.sample)
        return all(degrees.of(leaf) @ self.sample.counts >= self.least for leaf in draft.leaves)

    def _descended(self, fit: Working, price: float) -> Working:
        """Take one damped Gauss-Newton step in coefficients, knots and smooth gates together."""
        draft, sample = fit.draft, self.sample
        turns, (by_knot, promised) = [*self._turns(fit, price)], _by_knot(fit)
        if not turns and promised < 2 * price + len(by_knot) * fit.noise:
            return fit
        features, old = list(draft.terms), np.array([*draft.terms.values()])
        others = np.vstack([by_knot, *(turn.columns for turn in turns)]) if turns else by_knot
        equations = fit.equations(draft.products(features, sample), features, draft.ridges, others)
        slopes = np.concatenate([[], *(turn.slopes for turn in turns)])
        is_slope = np.concatenate([[], *(turn.terms > 0 for turn in turns)])
        ridges = fit.noise * _SLOPE_PRICE / (2 + slopes**2) * is_slope
        n_fixed, size = len(features) + len(by_knot), len(equations.ridges)
        moving, turning = np.arange(len(features), size), np.arange(n_fixed, size)

        def penalty(coefficients: Floats, slopes: Floats) -> float:
            return float(equations.ridges[: len(old)] @ coefficients**2 + ridges @ slopes**2)

        before = fit.deviance + penalty(old, slopes)
        for _ in range(_DAMPINGS):
            sums = equations.sums.copy()
            sums[turning, turning] += ridges + self.damping * fit.noise
            sums[moving, moving] *= 1 + self.damping
            sums[-1, turning] -= ridges * slopes
            solution = fit.solved(features, replace(equations, sums=sums))
            new, shifts, steps = np.split(solution, [len(features), n_fixed])
            terms = dict(zip(features, new.tolist(), strict=True))
            trial = replace(
                draft, terms=terms, gates={**draft.gates, **dict(self._turned(turns, steps))}
            )
            trial = trial.with_factors(dict(self._shifted(draft.hinges, shifts)))
            after = fit.deviance_at(raw := trial.raw(sample)) + penalty(new, slopes + steps)
            if after < before - 1e-6 * fit.noise and (not turns or self._is_covered(trial)):
                self.damping = max(self.damping / 5, 1e-6)
                return Working.of(trial, sample, raw)
            self.damping = min(self.damping * 10, 1.0)
            if not turns and after < before + fit.noise:
                break
        return fit

    def _shifted(self, hinges: list[Hinge], shifts: Floats) -> Iterator[tuple[Factor, Factor]]:
        """A knot keeps out of the end bins, and goes less than halfway to the next."""
        bins = self.sample.bins
        for hinge, shift in zip(hinges, shifts.tolist(), strict=True):
            place, knot = self.sample.names.index(hinge.column), hinge.knot
            low, high = bins.lows[[bins.offsets[place] + 2, bins.offsets[place + 1] - 1]].tolist()
            column = bins.columns[place]
            fences = [
                knot + 0.45 * (own.knot - knot) for own in hinges if own.column == hinge.column
            ]
            fences += [column.fill] * (column.kind == "date")
            low = max([min(low, knot), *(fence for fence in fences if fence < knot)])
            high = min([max(high, knot), *(fence for fence in fences if fence > knot)])
            yield hinge, replace(hinge, knot=min(max(knot + shift, low), high))

    def _turns(self, fit: Working, price: float) -> Iterator[_Turn]:
        """A smooth gate keeps its terms, and gains those that the residuals clearly call for."""
        if not ((draft := fit.draft).smooth and draft.gates):
            return
        degrees, values = draft.degrees(self.sample), draft.node_values(self.sample)
        inputs, room = self.sample.slant_matrix, self.settings.max_parameters - draft.size
        for path, gate in draft.gates.items():
            if gate.slopes is not None:
                degree = gate.degree(self.sample, smooth=True)
                derivative = degrees.of(path) * degree * (1 - degree)
                derivative *= values[*path, True] - values[*path, False]
                scores = derivative * fit.scores
                evidence = (inputs @ scores) ** 2 / (inputs**2 @ scores**2 + 1e-300)
                evidence[gate.slopes != 0] = evidence[0] = np.inf
                terms = best_few(
                    evidence, min(self.settings.max_boundary_terms, gate.n_terms + room) + 1
                )
                terms = terms[evidence[terms] > max(_LEAST_EVIDENCE, price / fit.noise / 3)]
                room -= len(terms) - 1 - gate.n_terms
                yield _Turn(path, terms, gate.slopes[terms], inputs[terms] * derivative)

    def _turned(self, turns: list[_Turn], steps: Floats) -> Iterator[tuple[Path, Gate]]:
        for turn in turns:
            slopes = np.zeros(len(self.sample.slant_matrix))
            slopes[turn.terms], steps = (
                turn.slopes + steps[: len(turn.terms)],
                steps[len(turn.terms) :],
            )
            yield turn.path, Gate(slopes=slopes)


def _by_knot(fit: Working) -> tuple[Floats, float]:
    """Return the raw prediction's derivative by each knot, and about what moving them may gain."""
    hinges, rows = fit.draft.hinges, fit.sample.training.rows
    derivatives = fit.draft.slopes(hinges, fit.sample)
    places = [fit.sample.place_of(hinge.column) for hinge in hinges]

    def promised(place: int) -> float:
        hinge, own, x = hinges[place], derivatives[place], fit.sample.numbers[places[place]]
        sign, tilt = 1.0 if hinge.side == "above" else -1.0, bool(cyclic_slope(hinge, rows)) / YEAR
        return _along(own, x, hinge.knot, sign, tilt, fit.scores, fit.weights)

    return derivatives, sum(in_threads(promised, range(len(hinges)), derivatives.size // 20))


@summing_kernel
def _along(
    slopes: Floats,
    x: Floats,
    knot: float,
    sign: float,
    tilt: float,
    scores: Floats,
    weights: Floats,
) -> float:
    """Turn the derivative by a hinge into that by its knot."""
    cross = squares = 0.0
    for row in range(len(x)):
        slopes[row] *= tilt * x[row] - (sign if sign * (x[row] - knot) > 0 else 0.0)
        cross += slopes[row] * scores[row]
        squares += slopes[row] ** 2 * weights[row]
    # About a tenth of it lies outside the span of the terms.
    return cross**2 / (squares / 10 + 1e-300)


def _without_branch(draft: Draft, lost: Path) -> Draft:
    """Remove a node and its parent's gate. The node's sibling takes the parent's place."""
    depth = len(lost) - 1

    def moved(path: Path) -> Path:
        return path[:depth] + path[depth + 1 :] if path[:depth] == lost[:-1] else path

    def changed(feature: Feature) -> Feature | None:
        if feature.leaf is None:
            return feature
        if feature.leaf[: len(lost)] == lost:
            return None
        leaf = moved(feature.leaf)
        return Feature(leaf if leaf or not feature.factors else None, feature.factors)

    gates = {
        moved(p): gate
        for p, gate in draft.gates.items()
        if p != lost[:-1] and p[: len(lost)] != lost
    }
    return replace(draft.mapped(changed), gates=gates)
