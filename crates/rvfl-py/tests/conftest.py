import os
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

os.environ.setdefault("MPLBACKEND", "Agg")
ROOT = Path(__file__).parents[3]


def make_frame(rows, seed=0):
    rng = np.random.default_rng(seed)
    frame = pd.DataFrame({"a": rng.uniform(-2, 2, rows), "b": rng.uniform(-2, 2, rows)})
    frame["site"] = rng.choice(["north", "south", "west"], rows)
    frame["y"] = np.sin(2 * frame.a) + 0.5 * frame.b + (frame.site == "west") + rng.normal(0, 0.3, rows)
    return frame


@pytest.fixture(name="make_frame", scope="session")
def make_frame_fixture():
    return make_frame


@pytest.fixture
def frame():
    return make_frame(200)


@pytest.fixture(scope="session")
def root():
    return ROOT
