"""Supervise the background saving of edits: report and retry a failed commit, and flush at exit.

The brush changes the edit history with `wait=False`, so a frame never waits for SQLite.
"""

import itertools

from outcrop import worlds
from outcrop.base import files
from outcrop.base.errors import OutcropError
from outcrop.edits.history import EditHistory
from outcrop_viewer import terminal, user_folders
from outcrop_viewer.state import ViewerState
from outcrop_viewer.window.feature import Feature
from outcrop_viewer.window.input_handler import FrameInput

_RETRY_S = 2.0


class EditSaver(Feature):
    def __init__(self, state: ViewerState) -> None:
        self._state, self._last_message = state, ""
        self._histories = {state.scene.world.edits}  # A built-in world has one for each seed.
        self._failed: set[EditHistory] = set()
        self._until_retry_s = 0.0

    def update(self, inputs: FrameInput, seconds: float) -> None:
        scene = self._state.scene
        self._histories.add(scene.world.edits)
        for history in self._histories:
            try:
                merged_boxes = history.poll()  # Changes that another program made to the file.
            except OutcropError as error:
                self._failed.add(history)
                self._until_retry_s = _RETRY_S
                self._report(f"{error}\nThe latest edits are not saved yet, and will be retried.")
            else:
                if merged_boxes and history is scene.world.edits:
                    scene.edit(merged_boxes)
        if self._failed:
            self._retry(seconds)

    def close(self) -> None:
        messages = []
        for history in {*self._histories, self._state.scene.world.edits}:
            try:
                history.flush()
            except OutcropError as error:
                messages += [
                    str(error),
                    f"The latest edits were not saved there. {_rescue(history)}",
                ]
        if messages:
            raise OutcropError("\n".join(messages))

    def _retry(self, seconds: float) -> None:
        self._failed = {history for history in self._failed if not history.is_saved}
        self._until_retry_s -= seconds
        if not self._failed:
            self._last_message = ""
            self._state.notify("The edits are now saved")
        elif self._until_retry_s <= 0:
            self._until_retry_s = _RETRY_S
            for history in self._failed:
                history.save_soon()

    def _report(self, message: str) -> None:
        self._state.notify(message, is_error=True)
        if message != self._last_message:  # Every dab of a stroke fails in the same way.
            self._last_message = message
            terminal.log(f"outcrop: {message}")


def _rescue(history: EditHistory) -> str:
    """Write a history to a new file beside the built-in worlds' edits, and say what happened."""
    folder = user_folders.edits_file(worlds.NAMES[0], 0).parent
    paths = (folder / f"unsaved-{number}.edits" for number in itertools.count(1))
    try:
        path = next(path for path in paths if not files.exists("the copy of the edits", path))
        history.save_copy(path)
    except OutcropError as error:
        return f"Nor could they be copied: {error}"
    return f"Every edit was copied to {path}: open it with --edits"
