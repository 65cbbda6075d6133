"""The upscaling pass: resample a frame that was drawn at a lower render scale to the window."""

import moderngl

from outcrop_viewer.rendering.gl.device import Device, set_uniforms
from outcrop_viewer.rendering.settings import Size


def upscale(device: Device, frame: moderngl.Framebuffer, size: Size) -> None:
    """Draw into the bound framebuffer, whose viewport has this size."""
    device.context.enable_only(moderngl.NOTHING)
    is_bicubic = size != frame.size and not device.is_software  # Too slow in software.
    program = device.program("passes/fullscreen.vert", "passes/upscale.frag", BICUBIC=is_bicubic)
    set_uniforms(program, {"frame": frame.color_attachments[0], "screen_px": size})
    device.draw_fullscreen(program)
