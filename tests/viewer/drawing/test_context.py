import os
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.gl, pytest.mark.skipif(sys.platform != "linux", reason="needs Mesa")]

OPEN = """
from outcrop_viewer.drawing.context import GLError, offscreen_context
try:
    with offscreen_context():
        print("opened")
except GLError as error:
    print(error)
"""


def opening_with(**environment):
    command = [sys.executable, "-c", OPEN]
    return subprocess.check_output(command, env=os.environ | environment, text=True)


def test_opengl_4_1_is_enough():
    assert opening_with(MESA_GL_VERSION_OVERRIDE="4.1") == "opened\n"


@pytest.mark.parametrize("version", ["2.1", "3.3"])
def test_an_old_driver_is_named_as_such(version):
    message = opening_with(MESA_GL_VERSION_OVERRIDE=version)
    assert "needs OpenGL 4.1" in message and "Update" in message and "apt" not in message


@pytest.mark.parametrize("variable", ["GLCONTEXT_LINUX_LIBEGL", "__EGL_VENDOR_LIBRARY_DIRS"])
def test_no_driver_names_the_packages(variable, tmp_path):
    message = opening_with(**{variable: str(tmp_path / "missing")})
    assert "libegl1 libgl1 libgl1-mesa-dri" in message and len(message.splitlines()) == 2
