"""A model's structure: its tree, or its list of rules as a chain."""

from __future__ import annotations

import textwrap
from collections.abc import Iterator
from typing import Any

import numpy as np
from matplotlib.axes import Axes

from piecefit.model.functions import Sum
from piecefit.model.inputs.rows import probes
from piecefit.model.model import Model, model_of
from piecefit.model.pieces import Split
from piecefit.model.regions import Region
from piecefit.model.wording import spelling
from piecefit.model.wording.digits import rounded_pieces, short_conditions
from piecefit.model.wording.phrases import Phrases, where
from piecefit.report.plots import canvas
from piecefit.report.plots.colours import GREY, PALETTE

# Sizes in inches, which are also the axes' units.
_WIDTH, _TREE_ROW, _CHAIN_ROW, _INDENT, _ARROW = 8.5, 0.29, 0.65, 0.45, 0.45
_MOST_LEAVES, _MOST_RULES, _FEW_TERMS = 24, 16, 4
_SHARED = "+ shared terms"
_LINE: dict[str, Any] = {"color": "0.45", "linewidth": 0.9}

Path = tuple[int, ...]


def plot_tree(model: Any, *, ax: Axes | None = None) -> Axes:
    """Draw the tree, or a list of rules as a chain. Long texts are cut short, with an ellipsis.

    A large tree has its lightest branches folded, and a long list stops early.

    Parameters
    ----------
    model : Model or fitted estimator
    ax : matplotlib.axes.Axes, optional
        Where to draw. By default, on a new figure.

    Returns
    -------
    matplotlib.axes.Axes

    Examples
    --------
    >>> model = piecefit.datasets.true_model("model1")
    >>> piecefit.plot_tree(model).figure.savefig("tree.png")
    """
    model = model_of(model)
    n = len(model.pieces)
    if model.tree:
        height = _TREE_ROW * (2 * min(n, _MOST_LEAVES) - 1)
    else:
        height = _CHAIN_ROW * min(n, _MOST_RULES)
    if ax is None:
        ax = canvas.axes_for(ax, _WIDTH, height + 0.5)
        # Text is cut to fit the axes, so they must have their full size before the layout.
        ax.set_position((0.01, 0.4 / (height + 0.5), 0.98, (height + 0.05) / (height + 0.5)))
        ax.set_in_layout(True)
    drawing = _Drawing(ax, model)
    notes = [drawing.tree(model.tree) if model.tree else drawing.chain()]
    if model.is_smooth:
        notes.insert(0, "Conditions with a width are gradual, so the pieces blend.")
    elif model.combiner == "sum" and n > 1:
        notes.insert(0, "Every piece that applies is added.")
    ax.set(xlim=(0, drawing.width), xticks=[], yticks=[], frame_on=False)
    canvas.caption(ax, notes)
    return ax


class _Drawing:
    def __init__(self, ax: Axes, model: Model) -> None:
        self.ax, self.model = ax, model
        self.width, self.height = canvas.inches(ax)
        self.pieces = rounded_pieces(model)[0]
        self.short, self.probes = short_conditions(model), probes(model.schema, 200)
        overlap = model.is_additive and not model.tree
        # Other plots colour combinations where pieces overlap, and only some if there are many.
        self.is_coloured = not overlap and len(model.pieces) <= len(PALETTE)
        self.n_rows = 0.0 if overlap else sum(piece.weight for piece in model.pieces)

    def tree(self, root: Split) -> str:
        most = int(np.clip((self.height / _TREE_ROW + 1) / 2, 2, _MOST_LEAVES))
        opened = self._opened(root, most - 1, max(int(0.55 * self.width / _INDENT), 1))
        rows = {}
        for row, (path, node) in enumerate(_walk(root, opened)):
            x, rows[path] = 0.05 + _INDENT * len(path), row
            if path:
                stem = x - _INDENT + 0.08
                self.ax.plot([stem, stem, x], [rows[path[:-1]], row, row], **_LINE)
                self._tag(stem + 0.04, row, "no" if path[-1] else "yes", va="bottom")
            if isinstance(node, int):
                self._piece_box(x, row, node, self.width - x)
            elif path in opened:
                condition = self.short.get(node.condition, node.condition)
                words = Phrases(self.model.schema).condition(condition)
                self._box(x, row, _cut(words, self.width - x), self.width - x)
            else:
                text = f"{len(list(node.leaves()))} pieces{self._share(self._weight(node))}"
                self._box(x, row, f"{text}, not drawn", self.width - x, style="--")
        self.ax.set_ylim(max(len(rows), self.height / _TREE_ROW / 1.6) - 0.5, -0.6)
        if len(opened) + 1 == len(self.pieces):
            return ""
        return f"The tree has {len(self.pieces):,} pieces. Its lightest branches are folded."

    def chain(self) -> str:
        n, half = len(self.pieces), (self.width - _ARROW) / 2
        n_rows = min(n, int(np.clip(self.height / _CHAIN_ROW, 2, _MOST_RULES)))
        is_list = self.model.combiner == "first"
        # The last rule takes every row that is left, so it is always drawn.
        numbers = [*range(n_rows - 1), n - 1]
        for row, number in enumerate(numbers):
            piece = self.pieces[number]
            test = self._test(piece.region, half)
            test = test or ("otherwise" if is_list and n > 1 else "always")
            self.ax.plot([0.1, half + _ARROW], [row, row], **_LINE)
            self._box(0.05, row, test, half, n_lines=3)
            if piece.region:
                self._tag(half + _ARROW - 0.08, row, "yes", va="bottom", ha="right")
            self._piece_box(half + _ARROW, row, number, half - 0.1, n_lines=3)
            if row:
                skipped = number - numbers[row - 1] - 1
                self.ax.plot([0.2, 0.2], [row - 1, row], ":" if skipped else "-", **_LINE)
                step = "no" if is_list else "and"
                self._tag(0.25, row - 0.5, f"{step}, then {skipped:,} more" if skipped else step)
        self.ax.set_ylim(max(n_rows, self.height / _CHAIN_ROW / 1.6) - 0.5, -0.5)
        return f"Pieces {n_rows} to {n - 1} are not drawn." if n > n_rows else ""

    def _test(self, region: Region, room: float) -> str:
        """Fit a region on three lines, by cutting its longest conditions first."""
        shown = tuple(self.short.get(condition, condition) for condition in region)
        conditions = list(Phrases(self.model.schema).region(shown))
        for each in np.linspace(3 * room, room / 2, 11):
            text = " and ".join(_kept_together(_cut(words, each)) for words in conditions)
            if len(_lines(text, room)) <= 3:
                break
        return text

    def _opened(self, root: Split, most: int, deepest: int) -> set[Path]:
        """Choose the splits to draw, heaviest first."""
        opened: set[Path] = set()
        waiting: dict[Path, Split] = {(): root}
        while waiting and len(opened) < most:
            path = max(waiting, key=lambda p: (self._weight(waiting[p]), -len(p)))
            split = waiting.pop(path)
            opened.add(path)
            for side, branch in enumerate((split.yes, split.no)):
                if isinstance(branch, Split) and len(path) + 1 < deepest:
                    waiting[*path, side] = branch
        return opened

    def _weight(self, node: Split | int) -> float:
        if isinstance(node, Split):
            return self._weight(node.yes) + self._weight(node.no)
        return self.pieces[node].weight

    def _share(self, weight: float) -> str:
        if not (self.n_rows and weight):
            return ""
        share = weight / self.n_rows
        return f" ({share:.0%} of rows)" if share >= 0.01 else " (under 1% of rows)"

    def _heading(self, number: int) -> str:
        return f"Piece {number + 1}{self._share(self.pieces[number].weight)}"

    def _piece_box(self, x: float, y: float, number: int, room: float, n_lines: int = 1) -> None:
        """Write as many whole terms as fit, and count the rest."""
        function, say = self.pieces[number].function, Phrases(self.model.schema)
        sign = "+=" if self.model.combiner == "sum" else "="
        start = f"{self._heading(number)}:  {canvas.target_label(self.model, as_fitted=True)}"
        if isinstance(function, Sum) and len(function.terms) > _FEW_TERMS:
            # Those that matter most come first, so that they are the ones to be shown.
            sizes = {own: np.std(own.values(self.probes)) for own in function.terms}
            function = Sum(tuple(sorted(sizes, key=lambda own: (bool(own.factors), -sizes[own]))))
        terms, parameters = say.function(function), where(say.parameters(function))
        shared = [_SHARED] if self.model.shared_terms else []
        if shared and terms == ["0"]:
            terms, shared = [_SHARED.removeprefix("+ ")], []
        for n_left in range(len(terms)):
            rest = [f"+ {spelling.count(n_left, 'more term')}"] if n_left else []
            parts = [*terms[: len(terms) - n_left], *rest, *shared, *parameters]
            text = " ".join([start, sign, *map(_kept_together, parts)])
            if len(_lines(text, room)) <= n_lines:
                break
        # A constant on its own would be read as the piece's typical prediction.
        if len(terms) > 1 and (n_left == len(terms) - 1 or len(_lines(text, room)) > n_lines):
            n_terms = len(terms) + len(self.model.shared_terms)
            text = f"{self._heading(number)}:  {spelling.count(n_terms, 'term')}"
        self._box(x, y, text, room, n_lines, piece=number)

    def _box(
        self,
        x: float,
        y: float,
        text: str,
        room: float,
        n_lines: int = 1,
        piece: int | None = None,
        style: str = "-",
    ) -> None:
        lines = _lines(text, room, n_lines)
        fill = np.ones(3)
        if piece is not None:
            colour = PALETTE[piece] if self.is_coloured else np.array(GREY)
            fill = 1 - 0.3 * (1 - colour)
        frame = {"boxstyle": "round,pad=0.3", "fc": fill, "ec": "0.45", "lw": 0.7, "ls": style}
        words = "\n".join(lines).replace("\N{NO-BREAK SPACE}", " ")
        box = self.ax.text(
            x, y, words, va="center", fontsize=canvas.SMALL, bbox=frame, parse_math=False
        )
        box.set_in_layout(False)

    def _tag(self, x: float, y: float, text: str, va: str = "center", ha: str = "left") -> None:
        self.ax.text(x, y, text, va=va, ha=ha, fontsize=7, color="0.35")


def _lines(text: str, room: float, most: int | None = None) -> list[str]:
    letters = max(int(room / canvas.LETTER), 12)
    return textwrap.wrap(text, letters, max_lines=most, placeholder=" …", break_on_hyphens=False)


def _kept_together(text: str) -> str:
    return canvas.unbroken(text) if len(text) < 30 else text


def _cut(words: list[str], room: float) -> str:
    """Drop words from the middle of a long condition, since its comparison comes last."""
    kept = list(words)
    while len(" ".join(kept)) > room / canvas.LETTER - 2 and len(kept) > 3:
        del kept[-3]
    return " ".join(kept if kept == words else [*kept[:-2], "…", *kept[-2:]])


def _walk(
    node: Split | int, opened: set[Path], path: Path = ()
) -> Iterator[tuple[Path, Split | int]]:
    yield path, node if isinstance(node, Split) else int(node)
    if isinstance(node, Split) and path in opened:
        yield from _walk(node.yes, opened, (*path, 0))
        yield from _walk(node.no, opened, (*path, 1))
