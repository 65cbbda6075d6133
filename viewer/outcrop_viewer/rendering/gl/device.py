"""The few OpenGL calls that moderngl lacks, and the programs of one context.

A thread that lets go of the GIL may wait long to get it back, so these calls keep it, as moderngl's
do. Only the draws of a software rasteriser release it, lest they hold up the workers.
"""

import ctypes
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from types import SimpleNamespace
from typing import Any, Generic, NamedTuple, Protocol, TypeVar

import moderngl
import numpy as np

import outcrop_shaders
from outcrop_viewer.rendering.gl.context import GLError, is_software, too_old

CLIP_DISTANCE = 0x3000
DEPTH_CLAMP = 0x864F
_UNSIGNED_INT = 0x1405
_TEXTURE0, _TEXTURE_BUFFER, _RGBA32I = 0x84C0, 0x8C2A, 0x8D82

_TEXTURES = moderngl.Texture, moderngl.Texture3D, moderngl.TextureArray

STAGE_WRITES = sys.platform == "darwin"

Uniforms = Mapping[str, Any]


class Attribute(NamedTuple):
    """One vertex attribute. `format` is moderngl's, such as "3f4"."""

    location: int
    buffer: moderngl.Buffer
    format: str
    offset: int
    stride: int
    divisor: int = 0


class Releasable(Protocol):
    def release(self) -> None: ...


Resource = TypeVar("Resource", bound=Releasable)


class Owner:
    """Releases what it was given to own, the latest first."""

    def __init__(self) -> None:
        self._owned: list[Releasable] = []

    def own(self, resource: Resource) -> Resource:
        self._owned.append(resource)
        return resource

    def release(self) -> None:
        while self._owned:
            self._owned.pop().release()


class Latest(Generic[Resource]):
    """Keeps one resource, and makes it anew when it is asked for with other arguments."""

    def __init__(self, make: Callable[..., Resource]) -> None:
        self._make = make
        self._made: tuple[object, Resource] | None = None

    def get(self, *arguments: object) -> Resource:
        if self._made is None or self._made[0] != arguments:
            self.release()
            self._made = arguments, self._make(*arguments)
        return self._made[1]

    @property
    def latest(self) -> Resource:
        assert self._made, "nothing has been made"
        return self._made[1]

    def release(self) -> None:
        if self._made:
            self._made[1].release()
        self._made = None


class Device(Owner):
    """A context, with the programs compiled for it."""

    def __init__(self, context: moderngl.Context) -> None:
        super().__init__()
        self.context = context
        self.is_software = slow = is_software(context)
        self.draw_calls = 0
        self._programs: dict[object, moderngl.Program] = {}
        uint, pointer, double = ctypes.c_uint, ctypes.c_void_p, ctypes.c_double
        self.depth_range = self.function("glDepthRange", double, double)
        self.finish = self.function("glFinish", slow=True)
        self._use_program = self.function("glUseProgram", uint)
        self._bind_vertex_array = self.function("glBindVertexArray", uint)
        self._draw_arrays = self.function("glDrawArrays", uint, uint, uint, slow=slow)
        self._multi_draw = self.function(
            "glMultiDrawElementsBaseVertex", uint, pointer, uint, pointer, uint, pointer, slow=slow
        )
        self._draw_instanced = self.function(
            "glDrawElementsInstanced", uint, uint, uint, pointer, uint, slow=slow
        )
        self._active_texture = self.function("glActiveTexture", uint)
        self._texture_buffer = self.function("glTexBuffer", uint, uint, uint)
        self._bind_texture = self.function("glBindTexture", uint, uint)
        self._texels = uint()
        self.function("glGenTextures", uint, pointer)(1, ctypes.byref(self._texels))
        delete = self.function("glDeleteTextures", uint, pointer)
        self.own(SimpleNamespace(release=lambda: delete(1, ctypes.byref(self._texels))))
        self._idle = self.own(context.framebuffer([self.own(context.texture((1, 1), 4))]))
        self._is_framebuffer = self.function("glIsFramebuffer", uint, result=ctypes.c_ubyte)
        # See `write`.
        self._staging = self.own(context.buffer(reserve=4, dynamic=True)) if STAGE_WRITES else None
        self._no_vertices: moderngl.VertexArray | None = None

    def program(self, vertex: str, fragment: str, **defines: int) -> moderngl.Program:
        """Compile two shader files, once for each set of defines."""
        key = (vertex, fragment, *defines.items())
        if key not in self._programs:
            first, second = (outcrop_shaders.source(name, defines) for name in (vertex, fragment))
            try:
                self._programs[key] = self.own(self.context.program(first, second))
            except moderngl.Error as error:
                raise GLError(
                    f"This graphics driver cannot compile {vertex} with {fragment}. Update it, or"
                    f" report this with the output of `outcrop doctor`.\n{str(error).strip()}"
                ) from error
            self._programs[key].extra = {}  # For `set_uniforms`.
        return self._programs[key]

    def vertex_array(
        self, attributes: Iterable[Attribute], indices: moderngl.Buffer
    ) -> moderngl.VertexArray:
        """Make a vertex array that serves every program whose shader uses these locations.

        Attributes are bound by location, because drivers disagree on the names of array attributes.
        """
        any_program = self.program("shadow.vert", "shadow.frag")  # moderngl requires one.
        array = self.context.vertex_array(any_program, [], indices)
        for location, buffer, form, offset, stride, divisor in attributes:
            array.bind(location, form[1], buffer, form, offset, stride, divisor)
        return array

    def write(self, buffer: moderngl.Buffer, data: Any, offset: int) -> None:
        """Update a part of a buffer that earlier frames may still be drawing from.

        Apple's driver makes `glBufferSubData` wait for those frames. There the data goes into
        an orphaned staging buffer, and the GPU copies it in order with its other commands.
        """
        if self._staging is None:
            buffer.write(data, offset)
        elif size := memoryview(data).nbytes:
            self._staging.orphan(size)
            self._staging.write(data)
            self.context.copy_buffer(buffer, self._staging, size, write_offset=offset)

    def draw_ranges(
        self,
        program: moderngl.Program,
        vertices: moderngl.VertexArray,
        addresses: Sequence[int],
        count: int,
    ) -> None:
        """Draw any number of index ranges in one call. The addresses are those of a `Ranges`."""
        lengths, offsets, bases = addresses
        self._begin_draw(program, vertices)
        self._multi_draw(moderngl.TRIANGLES, lengths, _UNSIGNED_INT, offsets, count, bases)

    def draw_instances(
        self, program: moderngl.Program, vertices: moderngl.VertexArray, count: int
    ) -> None:
        """Draw all the triangles of `vertices` so many times, in one call."""
        self._begin_draw(program, vertices)
        self._draw_instanced(moderngl.TRIANGLES, vertices.vertices, _UNSIGNED_INT, None, count)

    def bind_texels(self, buffer: moderngl.Buffer) -> None:
        """Let `isamplerBuffer`s read this buffer. They keep unit 0, which `set_uniforms` skips."""
        self._active_texture(_TEXTURE0)
        self._bind_texture(_TEXTURE_BUFFER, self._texels.value)
        self._texture_buffer(_TEXTURE_BUFFER, _RGBA32I, buffer.glo)

    def draw_screen(self, program: moderngl.Program) -> None:
        """Run a fragment shader on every pixel of the viewport."""
        if self._no_vertices is None:
            self._no_vertices = self.own(self.context.vertex_array(program, []))
        self._begin_draw(program, self._no_vertices)
        self._draw_arrays(moderngl.TRIANGLES, 0, 3)

    def framebuffer(
        self, owner: Owner, colours: Sequence[moderngl.Texture] = (), depth: Any = None
    ) -> moderngl.Framebuffer:
        """Make a framebuffer that `owner` may release at any time, even while it is bound."""
        try:
            framebuffer = owner.own(self.context.framebuffer(colours, depth))
        except moderngl.Error as error:  # Its attachments could not be allocated.
            raise GLError(
                "The GPU has no room for this image. Lower the size or quality."
            ) from error
        # After many calls moderngl binds the last framebuffer again, even if it is gone.
        owner.own(SimpleNamespace(release=self._idle.use))
        return framebuffer

    def check_memory(self, what: str, mend: str) -> None:
        """Call after allocating something large."""
        if self.context.error == "GL_OUT_OF_MEMORY":
            raise GLError(f"The GPU has no room for {what}. {mend}")

    def check_context(self) -> None:
        """Raise `GLError` if the context is lost, or if any call since the last ran out of memory.

        A lost context ignores every call, so it no longer knows an object that exists.
        """
        if not self._is_framebuffer(self._idle.glo):
            raise GLError(
                "The OpenGL context was lost: the graphics driver was reset or updated, or the GPU"
                " was removed. Start Outcrop again, with a lower quality if this keeps happening."
            )
        self.check_memory("this view", "Lower the window's size, the quality or the clip radius.")

    def function(self, name: str, *arguments: Any, result: Any = None, slow: bool = False) -> Any:
        """Look up an OpenGL function. One that is `slow` releases the GIL."""
        # The loader that moderngl itself used, so it suits a window's context and an EGL one alike.
        address = self.context.mglo._context.load_opengl_function(name)
        if not address:
            raise GLError(too_old(f"no {name}"))
        return (ctypes.CFUNCTYPE if slow else ctypes.PYFUNCTYPE)(result, *arguments)(address)

    def _begin_draw(self, program: moderngl.Program, vertices: moderngl.VertexArray) -> None:
        self._use_program(program.glo)
        self._bind_vertex_array(vertices.glo)
        self.draw_calls += 1


def set_uniforms(program: moderngl.Program, values: Uniforms) -> None:
    """Set those that the program uses. Textures take units in the order given.

    An object that the program was last given is skipped, so never change an array in place.
    """
    unit, given, members = 1, program.extra, program._members  # type: ignore[attr-defined]
    for name in [
        name for name in values if name in members and given.get(name) is not values[name]
    ]:
        value = values[name]
        if isinstance(value, np.ndarray):
            # A compiler may cut an array short at the last element that it reads.
            data, uniform = value.astype(np.float32).tobytes(), members[name]
            uniform.write(data[: uniform.array_length * uniform.element_size])
        else:
            if isinstance(value, _TEXTURES):
                value.use(unit)
                value, unit = unit, unit + 1
            if isinstance(last := given.get(name), np.ndarray) or last != value:
                members[name].value = value
        given[name] = value
