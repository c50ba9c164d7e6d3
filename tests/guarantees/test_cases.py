"""A table of cases, a few distinct rows with many copies each, is taken at its word."""

import numpy as np
import pandas as pd
import pytest

from tests.guarantees.subject import assert_close

CASES = {
    "levels": ({"kind": ["a", "b", "c"]}, [0, 5, 20]),
    "numbers": ({"dose": [1, 2, 3]}, [0, 20, 5]),
    "crossed": ({"kind": ["a", "a", "b", "b"], "dose": [1, 2, 1, 2]}, [0, 10, 20, 3]),
}


@pytest.mark.parametrize("name", CASES)
def test_a_lookup_table_is_reproduced(subject, name):
    cases, y = pd.DataFrame(CASES[name][0]), CASES[name][1]
    options = subject.estimator.get_params()
    if options.get("solver") == "thesis" and name == "levels":
        pytest.skip("The published algorithm needs a numeric column.")
    model = subject.fit(cases.loc[cases.index.repeat(100)], np.repeat(y, 100))
    assert_close(model.predict(cases), y, y, share=0.02)
