"""The "that wasn't crying" button. Of the last episode it keeps embeddings, and no sound."""

import threading
from datetime import datetime
from pathlib import Path

from ..audio import Samples
from ..errors import BbcryError
from ..runtime.classifier import Classifier
from ..runtime.home import home_to_change
from ..runtime.known_cries import KnownCries
from ..teaching.examining import Examined, examine
from ..teaching.marking import cost, teach
from .remote import Remote


class LastEpisode:
    """`classifier` is the model without the home, whose file is read again for each lesson."""

    def __init__(self, classifier: Classifier, home_path: Path, remote: Remote) -> None:
        self._classifier, self._path, self._remote = classifier, home_path, remote
        self._examined: Examined | None = None
        self._lock = threading.Lock()

    def study(self, audio: Samples) -> None:
        self._examined = examine(self._classifier, f"the episode of {datetime.now():%Y-%m-%d %H.%M}", [audio])

    def was_not_crying(self) -> None:
        """The outcome goes to the receivers, as a notice."""
        with self._lock:
            examined, self._examined = self._examined, None
            try:
                if examined is None:
                    raise BbcryError("there has been no episode since the monitor started, or since the last lesson")
                home = teach(
                    self._classifier, home_to_change(self._classifier.checkpoint, self._path), [examined], []
                ).home
                home.save(self._path)
            except (BbcryError, OSError) as error:
                self._remote.notify(f"Not learned: {error}.")
                return
            lost = cost(self._classifier, KnownCries.of(self._classifier.checkpoint), home)
            self._remote.switch(self._classifier.at_home(home))
            self._remote.notify(f"Learned that it was not crying. All the marks cost {lost:.1%} of known cries.")
