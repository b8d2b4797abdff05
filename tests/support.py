"""The recorded answers of CK, and random encodings."""

import hashlib
import json
from pathlib import Path

import numpy as np
from hypothesis import strategies as st

from ckbook import layout

ROOT = Path(__file__).parent.parent


def ground_truth(name):
    return json.loads((ROOT / "tests" / "data" / f"{name}.json").read_text())


def table_hash(table):
    return hashlib.sha256(",".join(map(str, np.ravel(table))).encode()).hexdigest()


@st.composite
def encodings(draw):
    """Valid encodings with 0 to 3 dimensions of each kind, and lengths that are not only powers of two."""
    lengths = st.lists(st.integers(1, 3), max_size=2)
    rs, hs = draw(lengths), draw(st.lists(lengths, max_size=3))
    ps = [[] for _ in range(draw(st.integers(1 if rs else 0, 3)))]
    ys = []
    factors = [(major, minor) for major, group in enumerate([rs, *hs]) for minor in range(len(group))]
    for factor in draw(st.permutations(factors)):
        owners = ps + ([ys] if factor[0] else [])
        owners[draw(st.integers(0, len(owners) - 1))].append(factor)
    majors, minors = ([[factor[i] for factor in owner] for owner in [*ps, ys]] for i in (0, 1))
    return layout.Encoding(rs, hs, majors[:-1], minors[:-1], majors[-1], minors[-1])
