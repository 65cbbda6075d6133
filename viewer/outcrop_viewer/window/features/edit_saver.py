"""Supervise the background saving of edits: report a failed commit, and flush at exit.

The brush changes the edit history with `wait=False`, so a frame never waits for SQLite.
"""

from outcrop.base.errors import OutcropError
from outcrop_viewer import terminal
from outcrop_viewer.state import ViewerState
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.input_handler import FrameInput


class EditSaver(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state, self._last_message = state, ""
        self._histories = {state.scene.world.edits}  # A built-in world has one for each seed.

    def update(self, inputs: FrameInput, seconds: float) -> None:
        scene = self._state.scene
        self._histories.add(scene.world.edits)
        for history in self._histories:
            try:
                merged_boxes = history.poll()  # Changes that another program made to the file.
            except OutcropError as error:
                self._report(f"{error}\nSaving will be retried at the next edit and at exit.")
            else:
                if merged_boxes and history is scene.world.edits:
                    scene.edit(merged_boxes)

    def close(self) -> None:
        errors = []
        for history in {*self._histories, self._state.scene.world.edits}:
            try:
                history.flush()
            except OutcropError as error:
                errors.append(str(error))
        if errors:
            raise OutcropError("\n".join([*errors, "The latest edits were not saved."]))

    def _report(self, message: str) -> None:
        self._state.notify(message, is_error=True)
        if message != self._last_message:  # Every dab of a stroke fails in the same way.
            self._last_message = message
            terminal.log(f"outcrop: {message}")
