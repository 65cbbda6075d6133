"""Time the streamer with no OpenGL: a cold view, and then a flight or a fall in real time."""

from outcrop.bench.runs import run
from outcrop.bench.words import describe

__all__ = ["describe", "run"]
