"""The cache of compiled kernels, across upgrades and damage."""

import subprocess
import sys

import pytest

KERNEL = """
import other
from other import SCALE, TABLE, helper
from streamseg.base.kernels import kernel, load_kernels

@kernel
def total(x: int) -> int:
    return SCALE * x + TABLE[1] + other.OFFSET + helper(x)

load_kernels()
print(total(1), len(total.stats.cache_hits))
"""
OTHER = """
import numpy as np
from streamseg.base.kernels import inline

SCALE, TABLE, OFFSET, DEEP = 1, np.array([0, 10]), 100, 1000

@inline
def helper(x):
    return DEEP + 10000 * x
"""


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Gives the kernel's answer, and whether it came from the cache."""
    monkeypatch.delenv("NUMBA_CACHE_DIR", raising=False)
    (tmp_path / "main.py").write_text(KERNEL)

    def run(other=OTHER):
        (tmp_path / "other.py").write_text(other)
        printed = subprocess.check_output([sys.executable, "-B", "main.py"], cwd=tmp_path)
        return tuple(map(int, printed.split()))

    return run


def test_a_change_in_another_file_leaves_no_stale_kernel(run):
    assert [run(), run()] == [(11111, 0), (11111, 1)]
    for old, new, answer in (
        ("= 1,", "= 2,", 11112),
        ("10]", "20]", 11121),
        ("100,", "200,", 11211),
        ("1000\n", "2000\n", 12111),
        ("10000", "20000", 21111),
    ):
        assert run(OTHER.replace(old, new)) == (answer, 0)


@pytest.mark.parametrize("suffix", ["nbi", "nbc"])
def test_a_cache_that_a_power_loss_cut_short_is_made_again(run, tmp_path, suffix):
    run()
    (path,) = tmp_path.glob(f"__pycache__/*.{suffix}")
    path.write_bytes(path.read_bytes()[:40])
    assert [run(), run()] == [(11111, 0), (11111, 1)]
