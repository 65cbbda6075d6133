"""Differences between platforms. The inputs are what pyglet 2.1's sources send on each."""

import pytest

from outcrop_viewer.window.platform_window import captured_motion_unit, fit_to_screen, wheel_up


@pytest.mark.parametrize(
    ("platform", "screen", "scale", "expected"),
    [
        ("win32", (1920, 1080), 1.0, (1280, 800)),
        ("win32", (1920, 1080), 1.5, (979, 612)),
        ("linux", (1366, 768), 1.0, (1044, 653)),
        ("darwin", (1728, 1117), 2.0, (1280, 800)),
        ("darwin", (1280, 800), 2.0, (1088, 680)),
    ],
)
def test_the_default_window_fits_the_screen(platform, screen, scale, expected):
    assert fit_to_screen((1280, 800), screen, scale, platform) == expected


@pytest.mark.parametrize(
    ("platform", "moved", "dragged"), [("win32", 10, 20), ("darwin", 20, 10), ("linux", 10, 10)]
)
def test_captured_look_has_one_speed_at_a_display_scale_of_two(platform, moved, dragged):
    assert moved / captured_motion_unit(2, False, platform) == 10
    assert dragged / captured_motion_unit(2, True, platform) == 10


def test_the_wheel_turns_the_same_way_everywhere():
    assert [wheel_up(1, "win32"), wheel_up(1, "linux"), wheel_up(-1, "darwin")] == [1, 1, 1]
