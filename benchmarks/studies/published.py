"""Figures from the thesis and the slides that the reference files do not hold."""

import pandas as pd

THESIS_METHODS = ["M5D", "M5R", "RGD", "EMH", "EMU"]

# Mean training RMSE, from Tables 5.2 and 5.4.
_TRAINING = {
    "model1": (2.8359, None, 2.4667, 0.6927, None),
    "model2": (4.3626, None, 5.9767, 0.9564, None),
    "model3": (37.6909, None, 33.3751, 33.1963, None),
    "model4": (18.0527, None, 17.7178, 23.1932, None),
    "ailerons": (5.5e-4, 2.35e-4, 1.428e-4, 4.373e-4, None),
    "auto": (2.6033, 2.7849, 2.3112, 2.6859, 1.7724),
    "bank8FM": (0.0292, 0.0314, 0.0283, 0.0307, None),
    "cal-housing": (49010, 59190, 42700, 63570, None),
    "cart-delve": (0.9968, 0.9968, 1.0012, 0.9967, 0.9967),
    "cpu-small": (2.8531, 3.1177, 2.8639, 3.638, None),
    "delta-ailerons": (2e-4, 2e-4, 1.667e-4, 1.64e-4, 1.6e-4),
    "delta-elevators": (0.0014, 0.0014, 0.0014, 0.0014, 0.0014),
    "diabetes": (0.5404, 0.5404, 0.7441, 0.5122, 0.3815),
    "elevators": (0.002, 0.0023, 0.0021, 0.0022, 0.0024),
    "house-8L": (28880, 31820, 25370, 32980, None),
    "housing": (2.7056, 3.3455, 2.5585, 3.0161, 0.9466),
    "kin8nm": (0.1422, 0.1816, 0.118, 0.1671, 0.1543),
    "machine": (40.1394, 48.2297, 36.0979, 33.2264, 32.6421),
    "price": (1687, 1975, 1431, 1337, 591.3),
    "puma8NH": (3.1171, 3.2318, 2.5822, 3.3223, None),
    "pyrim": (0.0621, 0.0687, 0.0452, 0.0208, 0.0162),
    "r-wpbc": (29.0826, 28.672, 21.7628, 23.6915, 17.2268),
    "stock": (0.7124, 0.8827, 0.7015, 0.8499, 0.5489),
    "triazines": (0.1028, 0.1236, 0.1128, 0.0753, 0.0736),
}
TRAINING = pd.DataFrame(_TRAINING, index=THESIS_METHODS, dtype=float).T

STATISTICS = [
    *(f"{rows}, {name}" for rows in ("training", "test") for name in ("mean", "rank", "ratio")),
    "rules",
]
TABLE_5_6 = pd.DataFrame(
    {
        "M5D": (0.9713, 2.25, 1.1174, 1.1033, 1.85, 0.8601, 40.32),
        "M5R": (1.0275, 3.25, 1.1973, 1.0954, 2.7, 0.8548, 6.4948),
        "RGD": (0.8451, 1.7, 0.9837, 1.0879, 2.0, 0.8612, 279.345),
        "EMH": (0.9157, 2.35, 1.0, 1.358, 3.35, 1.0, 7.065),
    },
    index=STATISTICS,
)
TABLE_5_7 = pd.DataFrame(
    {
        "M5D": (0.4008, 3.0714, 1.198, 0.4453, 1.9231, 0.8579, 21.3643),
        "M5R": (0.4458, 4.2143, 1.3327, 0.4661, 3.0, 0.8979, 4.4321),
        "RGD": (0.3745, 2.7143, 1.1015, 0.4725, 2.2308, 0.9154, 47.9857),
        "EMH": (0.355, 2.5714, 1.0, 0.5389, 3.3846, 1.0, 4.4429),
        "EMU": (0.2711, 1.4286, 0.8026, 1.1584, 4.1538, 4.0858, 18.4286),
    },
    index=STATISTICS,
)

# Mean RRMSE and average rank.
REGENDER = {
    "SeCoReg-folds1": (0.82, 3.0),
    "SeCoReg-folds2": (0.85, 3.13),
    "10 rules": (0.90, 3.88),
    "100 rules": (0.93, 3.88),
    "as many as folds1": (0.92, 3.75),
    "as many as folds2": (0.90, 3.38),
}
