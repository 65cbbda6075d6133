"""Each run here compiles only what a plane's density needs."""

import os
import shutil
import signal
import subprocess
import sys
from pathlib import Path

import outcrop
from support.commands import finish, start

PROGRAM = "import outcrop as oc; print(oc.z([0, 0, 3]))"


def launch(cache, **environment):
    environment |= {"OUTCROP_CACHE_DIR": str(cache)}
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    return subprocess.Popen([sys.executable, "-c", PROGRAM], env=os.environ | environment, **pipes)


def test_two_first_runs_at_once_then_a_damaged_cache_then_a_changed_callee(tmp_path):
    source, cache = tmp_path / "source", tmp_path / "cache"
    shutil.copytree(Path(outcrop.__file__).parent, source / "outcrop")

    def run():
        return launch(cache, PYTHONPATH=str(source))

    assert [finish(process) for process in (run(), run())] == [(0, "3.0\n", "")] * 2
    index, data = next(cache.rglob("*keep*.nbi")), next(cache.rglob("*batches*.nbc"))
    index.write_bytes(b"\0" * 99)
    data.write_bytes(data.read_bytes()[:500])
    assert finish(run()) == (0, "3.0\n", "")
    assert data.stat().st_size > 500

    callee = source / "outcrop" / "field" / "machine.py"
    callee.write_text(callee.read_text().replace("machine, RESULT_REGISTER)", "machine, 0)"))
    assert finish(run())[1] == "0.0\n"


def test_a_cache_that_cannot_be_written_is_named_once(tmp_path):
    (tmp_path / "file").touch()
    status, out, err = finish(launch(tmp_path / "file" / "cache"))
    assert (status, out, err.count("cannot keep kernels")) == (0, "3.0\n", 1)


def test_ctrl_c_ends_a_first_run_while_it_compiles(tmp_path):
    with start("bench", folder=tmp_path, OUTCROP_CACHE_DIR=str(tmp_path)) as process:
        assert "Compiling" in process.stderr.readline()
        process.send_signal(signal.SIGINT)
        assert finish(process) == (130, "", "")
