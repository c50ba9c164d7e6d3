"""What every estimator shares: checked input, a fitted `Model`, and scikit-learn's protocol."""

import logging
import warnings
from collections.abc import Callable, Iterable, Iterator
from contextlib import AbstractContextManager
from dataclasses import replace
from typing import Any, Self, cast

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin, clone
from sklearn.exceptions import DataConversionWarning
from sklearn.utils import Tags
from sklearn.utils.validation import check_is_fitted
from threadpoolctl import ThreadpoolController

from piecefit.arrays import Bools, Floats, Ints
from piecefit.errors import DataError
from piecefit.fitting import options
from piecefit.fitting.finishing.statistics import as_read_by, described
from piecefit.fitting.objective import Objective
from piecefit.fitting.passes.partitions import Changed, Partitions
from piecefit.fitting.passes.survey import surveyed
from piecefit.fitting.training import TrainingSet, training_set
from piecefit.fitting.validation.held_out import cross_predicted
from piecefit.formula.nodes import names_in
from piecefit.formula.parsing import parse
from piecefit.model.contributions import spreads
from piecefit.model.functions import Indicator
from piecefit.model.inputs.frames import is_lazy
from piecefit.model.inputs.rows import Rows
from piecefit.model.intervals import calibration_of
from piecefit.model.model import Model, without_unused
from piecefit.model.prediction import shares
from piecefit.model.schema import Extrapolation
from piecefit.model.seen import MOST_KEPT, Seen
from piecefit.model.wording import spelling
from piecefit.model.wording.phrases import Phrases
from piecefit.tables.columns.identifiers import identifiers_in
from piecefit.tables.readings import is_from_file

logger = logging.getLogger("piecefit")

_THREADS = ThreadpoolController()
_COLUMN_OPTIONS = (
    "split_columns", "equation_columns", "positive_slopes", "negative_slopes", "group_by",
    "order_by", "special_values", "increasing", "decreasing", "exposure", "offset", "primary", "x",
    "by", "time", "cluster", "varying",
)  # fmt: skip
_FEW_ROWS, _MOST_NAMED, _WEIGHED_ROWS = 5, 3, 2000


def one_blas_thread() -> AbstractContextManager[object]:
    """BLAS rounds differently with more threads, and our products are too small to gain."""
    return _THREADS.limit(limits=1, user_api="blas")


class Estimator(BaseEstimator):
    """A subclass stores its options in `__init__` and supplies `_learner`."""

    log_target: bool = False
    _seen: Seen | None

    @property
    def _extrapolation(self) -> Extrapolation:
        """A learner of constants has no such option."""
        return cast(Extrapolation, getattr(self, "extrapolation", "clip"))

    @property
    def _fits_partitions(self) -> bool:
        """Whether it can fit a table that is never in memory whole."""
        return False

    @property
    def _objective(self) -> Objective:
        return Objective()

    def _learner(self) -> Callable[[TrainingSet], Model]:
        """Check the options, and return the function that fits."""
        raise NotImplementedError

    def _checked_learner(self) -> Callable[[TrainingSet], Model]:
        """Check the options that all estimators share too."""
        options.choice("extrapolation", self._extrapolation, ("clip", "linear"))
        options.flag("log_target", self.log_target)
        return self._learner()

    def fit(self, X: Any, y: Any, sample_weight: Any = None, *, frequency: Any = None) -> Self:
        """Fit `model_` to a table.

        A frame from `read_table` is fitted as `piecefit fit` would fit its file: identifiers that
        no option names and rows without a target are left out, each with a notice.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_inputs)
            Numbers, categories and dates, with any gaps.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row matters. Only the ratios count.
        frequency : array-like of shape (n_rows,), optional
            For how many independent observations each row stands.

        Returns
        -------
        self

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(100.0)})
        >>> estimator = piecefit.PiecewiseRegressor(max_pieces=1).fit(X, 2 * X["x"] + 1)
        >>> len(estimator.model_.pieces)
        1
        """
        given = X, y, sample_weight, frequency
        return self._fit(*given, as_file=is_from_file(X), log_target=bool(self.log_target))

    def _fit(
        self,
        X: Any,
        y: Any,
        sample_weight: Any,
        frequency: Any,
        as_file: bool = False,
        **reading: Any,
    ) -> Self:
        learn = self._checked_learner()
        X = without_identifiers(X, [self]) if as_file else X
        if isinstance(y, np.ndarray) and y.shape[1:] == (1,):
            # scikit-learn's checks ask for these words.
            message = "A column-vector y was passed when a 1d array was expected. Pass y.ravel()."
            warnings.warn(message, DataConversionWarning, stacklevel=3)
        with one_blas_thread():
            given = X, y, sample_weight, frequency
            if is_lazy(X) or isinstance(X, Partitions):
                training = self._surveyed(*given)
            else:
                reading["drop_missing"] = is_from_file(y)
                given = X, y, self._objective.checked(*given), frequency
                training = training_set(*given, extrapolation=self._extrapolation, **reading)
            for notice in training.notices:
                logger.warning("%s", notice)
            model = without_unused(learn(training))
            own = as_read_by(model, training)
            if not model.statistics:
                [model] = described([model], own, getattr(self, "loss", None) == "huber")
            self.model_ = model
            self._weigh_inputs(own.sample(_WEIGHED_ROWS, seed=0))
        if as_file:
            note_thin_terms(model, own.rows, own.counts)
        kept = training.sample(MOST_KEPT, seed=0)
        with np.errstate(all="ignore"):  # Groups of curves take logarithms one by one.
            is_logged = self.model_.schema.target.log == training.schema.target.log
            target = kept.y if is_logged else np.log(kept.y)
        share = len(kept) / max(len(training), training.counts.sum() * bool(training.whole))
        self._seen = Seen.of(self.model_, kept.rows, target, kept.counts, share)
        return self

    def _weigh_inputs(self, sample: TrainingSet) -> None:
        self.feature_importances_ = spreads(self.model_, sample.rows, sample.weights)

    def _surveyed(self, X: Any, y: Any, sample_weight: Any, frequency: Any) -> TrainingSet:
        if not self._fits_partitions:
            raise DataError(
                f"This {type(self).__name__} needs all its rows in memory. The default learner and "
                "EMPRRegressor(solver='em') fit Dask collections. Or pass X.compute(), or a sample "
                "such as X.sample(frac=0.01).compute()."
            )
        parts = Changed(partitions_of(X, y, sample_weight, frequency), self._objective.checked_part)
        seed = options.seed(self.get_params()["random_state"])
        return surveyed(
            parts, seed, log_target=bool(self.log_target), extrapolation=self._extrapolation
        )

    def apply(self, X: Any) -> Ints | Bools:
        """Find the piece that predicts each row.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_inputs)
            As for `predict`.

        Returns
        -------
        ndarray
            Each row's index in `model_.pieces`. For a sum of rules, a boolean matrix with a
            column for each piece.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(100.0)})
        >>> estimator = piecefit.PiecewiseRegressor(max_pieces=1).fit(X, 2 * X["x"] + 1)
        >>> estimator.apply(X.head(3)).tolist()
        [0, 0, 0]
        """
        check_is_fitted(self)
        return self.model_.apply(X)

    @property
    def n_features_in_(self) -> int:
        return len(self.model_.schema.inputs)

    @property
    def feature_names_in_(self) -> np.ndarray:
        if not self.model_.schema.named:
            raise AttributeError("The training data had no column names.")
        return np.array([column.name for column in self.model_.schema.inputs], dtype=object)

    def __sklearn_is_fitted__(self) -> bool:
        return hasattr(self, "model_")

    def __sklearn_tags__(self) -> Tags:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags


class Regressor(RegressorMixin, Estimator):
    """An estimator of a number."""

    def predict(self, X: Any) -> Floats:
        """Predict the target.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_inputs)
            Columns are matched by name where they have names.

        Returns
        -------
        ndarray of shape (n_rows,)
            In the target's own units.

        Examples
        --------
        >>> X = pd.DataFrame({"x": np.arange(100.0)})
        >>> estimator = piecefit.PiecewiseRegressor(max_pieces=1).fit(X, 2 * X["x"] + 1)
        >>> estimator.predict(pd.DataFrame({"x": [10.0]})).round()
        array([21.])
        """
        check_is_fitted(self)
        return self.model_.predict(X)

    def calibrate(
        self, X: Any, y: Any, sample_weight: Any = None, cv: Any = None, *, frequency: Any = None
    ) -> Self:
        """Prepare `predict_interval`, from errors on rows that the fit did not see.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_inputs)
            New rows, or with `cv` the training rows.
        y : array-like of shape (n_rows,)
            The target.
        sample_weight : array-like of shape (n_rows,), optional
            How much each row matters. Only the ratios count.
        cv : int, splitter or iterable of splits, optional
            Cross-validate the errors. A number of folds goes forward in time if the rows lie in
            order of a date.
        frequency : array-like of shape (n_rows,), optional
            For how many independent observations each row stands.

        Returns
        -------
        self

        Examples
        --------
        >>> X, y = piecefit.datasets.make_planes(400)
        >>> estimator = piecefit.PiecewiseRegressor(max_pieces=1).fit(X[:200], y[:200])
        >>> estimator.calibrate(X[200:], y[200:]).model_.calibration is not None
        True
        """
        check_is_fitted(self)
        if cv is None:
            calibration = calibration_of(
                self.model_, X, y, sample_weight, frequency, seen=self._seen
            )
        else:
            # Errors under another link would grow with the prediction in another way.
            link = {"link": self.model_.link} if getattr(self, "link", None) == "auto" else {}
            like = clone(self).set_params(**link)
            calibration = calibration_of(
                self.model_, *cross_predicted(like, X, y, sample_weight, frequency, cv)
            )
        self.model_ = replace(self.model_, calibration=calibration)
        return self

    def predict_interval(self, X: Any, level: float = 0.9) -> Floats:
        """Predict a range for each row. Call `calibrate` first.

        Parameters
        ----------
        X : array or data frame of shape (n_rows, n_inputs)
            As for `predict`.
        level : float, default=0.9
            The share of new targets that the ranges should hold.

        Returns
        -------
        ndarray of shape (n_rows, 2)
            A low and a high for each row.

        Examples
        --------
        >>> X, y = piecefit.datasets.make_planes(400)
        >>> estimator = piecefit.PiecewiseRegressor(max_pieces=1).fit(X[:200], y[:200])
        >>> estimator.calibrate(X[200:], y[200:]).predict_interval(X[:5], level=0.8).shape
        (5, 2)
        """
        check_is_fitted(self)
        return self.model_.predict_interval(X, level)


def partitions_of(X: Any, y: Any, sample_weight: Any, frequency: Any) -> Partitions:
    if isinstance(X, Partitions):
        return X
    from piecefit.fitting.passes.cluster import of_collections

    return of_collections(X, y, sample_weight, frequency)


def objective_of(estimator: Any) -> Objective:
    return estimator._objective if isinstance(estimator, Estimator) else Objective()


def check_options(estimator: Estimator) -> None:
    """Refuse bad options before any data are read."""
    estimator._checked_learner()


def fits_in_blocks(estimator: Estimator) -> bool:
    return estimator._fits_partitions


def functions_of(estimator: Any) -> list[str]:
    """Return its formulas, and with them the names of its other forms."""
    own = [getattr(estimator, name, []) for name in ("functions", "boundaries")]
    return [text for given in own for text in options.listed(given)] if own[0] else []


def named_columns(estimator: Any) -> set[Any]:
    """Return the names and positions in an estimator's options, and the names in its formulas."""
    names: set[Any] = {name for text in functions_of(estimator) for name in names_in(parse(text))}
    for option in _COLUMN_OPTIONS:
        if (given := getattr(estimator, option, None)) is not None:
            names.update(options.columns(option, given))
    return names


def without_identifiers(X: Any, owners: Iterable[Any]) -> Any:
    """Leave a file's identifiers out, unless the options of one of the `owners` name them."""
    wanted = set().union(*map(named_columns, owners))
    # A position would shift if a column went.
    is_by_name = all(isinstance(name, str) for name in wanted)
    left_out = identifiers_in(X, wanted) if is_by_name else []
    return X.drop(columns=left_out) if left_out else X


def note_thin_terms(model: Model, rows: Rows, counts: Floats) -> None:
    """Point out steps larger than the target's spread that only a few training rows take."""
    if found := list(_thin_terms(model, rows, counts)):
        others = f", and {len(found) - _MOST_NAMED} more" * (len(found) > _MOST_NAMED)
        logger.warning(
            "%s",
            f"These large terms rest on under {_FEW_ROWS} training rows, so do not trust them on "
            f"other rows: {', '.join(found[:_MOST_NAMED])}{others}.",
        )


def _thin_terms(model: Model, rows: Rows, counts: Floats) -> Iterator[str]:
    shared, spread = set(model.shared_terms), model.schema.target.spread
    steps = [
        [
            term.factors[0]
            for term in piece.function.terms
            if len(term.factors) == 1 and isinstance(term.factors[0], Indicator)
            if term not in shared and abs(term.coefficient) > spread
        ]
        for piece in model.pieces
    ]
    for number, index, degree in shares(model, rows) if any(steps) else ():
        own, weights = rows.take(index), counts[index] * degree
        for step in steps[number]:
            passing = weights @ step.values(own)
            if min(passing, weights.sum() - passing) < _FEW_ROWS:
                text = spelling.printable(Phrases(model.schema).product_text((step,)))
                yield f"{text} in piece {number + 1}"
