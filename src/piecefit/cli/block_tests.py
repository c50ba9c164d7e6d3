"""The --test file of a fit in blocks, which may be large too."""

from piecefit.cli import account, samples
from piecefit.cli.parts import Parts
from piecefit.cli.predict import tables_of
from piecefit.cli.samples import RowCount, Sample
from piecefit.cli.unusual import Unusual
from piecefit.evaluation.metrics import rmse
from piecefit.model.model import Model
from piecefit.tables.notices import Notices, once_each
from piecefit.tables.reading import TableFile


class BlockTest:
    """The first block is read at once, so that a wrong file is refused before the fit."""

    def __init__(self, file: TableFile, training: Parts, weights: str | None) -> None:
        file.options = samples.options_for_test(file.options, training.known)
        self._name, self._target, self._weights = file.name, training.target, weights
        self._notices = Notices()
        with self._notices.gathering():
            self._tables = tables_of(file, file.is_large)
            self._sample = self._next_sample()

    def measure(self, model: Model) -> tuple[float, RowCount]:
        """Return the RMSE and the rows, and report on them."""
        errors, weights, rows, unusual = [], [], RowCount(), Unusual(model)
        with once_each(self._notices):
            while sample := self._sample:
                rows += sample.count
                if sample.count.used:
                    errors.append(rmse(sample.y, model.predict(sample.X), sample.weights))
                    weights.append(sample.weights.sum())
                    unusual.add(sample.X)
                self._sample = self._next_sample()
        with samples.testing_on(self._name):
            rows.require_rows(self._target, self._weights)
        account.report_count(self._name, rows)
        unusual.report("test row")
        return rmse(errors, 0.0, weights), rows

    def _next_sample(self) -> Sample | None:
        if (table := next(self._tables, None)) is None:
            return None
        with samples.testing_on(self._name):
            return samples.test_rows(table, self._target, self._weights)
