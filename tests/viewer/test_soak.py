import runpy
import sys
from pathlib import Path

import pytest


@pytest.mark.gl
@pytest.mark.skipif(sys.platform != "linux", reason="reads /proc")
def test_a_short_soak_ends_with_no_error_gap_or_leak():
    soak = runpy.run_path(str(Path(__file__).parents[2] / "scripts" / "soak.py"))["soak"]
    done, _ = soak(seconds=6, seed=1)
    assert len(done) == 8 and min(done.values()) > 0
