"""The window of the `human` render mode."""

import base64
import time

from town_envs.pictures.canvas import Canvas
from town_envs.pictures.raster import png


class NoScreenError(RuntimeError):
    """There is no display, or this Python was built without Tk."""


class Window:
    def __init__(self, title: str, frames_per_second: float) -> None:
        try:
            import tkinter
        except ImportError as error:
            raise NoScreenError(str(error)) from None
        try:
            self._root = tkinter.Tk()
        except tkinter.TclError as error:
            raise NoScreenError(str(error)) from None
        self._root.title(title)
        self._root.resizable(False, False)
        self._root.protocol("WM_DELETE_WINDOW", self.close)
        self._image = tkinter.PhotoImage(master=self._root)
        tkinter.Label(self._root, image=self._image, borderwidth=0).pack()
        self._interval, self._due = 1 / frames_per_second, 0.0
        self._is_open = True

    def show(self, canvas: Canvas) -> None:
        """Show a picture after the previous one has had its full time.

        Do nothing if closed.
        """
        while self._is_open and time.monotonic() < self._due:
            self._root.update()
            time.sleep(0.01)
        if self._is_open:
            self._image.configure(data=base64.b64encode(png(canvas)))
            self._due = time.monotonic() + self._interval
            self._root.update()

    def close(self) -> None:
        if self._is_open:
            self._is_open = False
            self._root.destroy()
