"""Decides what to tell, and when. It is given the audio and the time, so it needs no threads and no clock."""

import math
from collections.abc import Callable
from typing import Any

from ..audio import Samples
from ..reporting import wording
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.rules import EpisodeRules
from ..runtime.tracking import Change, Episode
from ..text import span
from .episode_audio import EpisodeAudio
from .events import Event, Kind, timestamp
from .hearing import Hearing
from .settings import WatchSettings

STILL_CRYING_S = 1.5
SNOOZE_S = 1800


class Watch:
    """`now` is always seconds on a steady clock; `wall` turns such a time into a Unix one.

    The first event, `listening`, waits until sound has come, or until it is clear that none does.
    """

    def __init__(
        self,
        classifier: Classifier,
        rules: EpisodeRules,
        settings: WatchSettings,
        emit: Callable[[Event], None],
        now: float,
        wall: Callable[[float], float] = float,
        episode_audio: EpisodeAudio | None = None,
    ) -> None:
        self.classifier, self.rules, self.settings = classifier, rules, settings
        self.emit, self.wall, self.episode_audio = emit, wall, episode_audio
        self.hearing, self.has_begun = True, False
        self.level_db = -math.inf
        self._stream, self._ear = Stream(classifier, rules), Hearing(now)
        self._last_audio = self._last_heartbeat = self._last_alert = self._crying_since = now
        self._snoozed_until: float | None = None

    @property
    def crying(self) -> bool:
        return self._stream.tracker.crying

    def hear(self, block: Samples, now: float) -> None:
        if len(block):
            self._ear.add(block, now)
            self._check_hearing(now)
            self._last_audio = now
            self.level_db = level_db(block)
            if self.episode_audio:
                self.episode_audio.push(block)
            self._announce(self._stream.push(block), now)
        self.tick(now)

    def switch(self, classifier: Classifier, now: float) -> None:
        """Goes on with another model. An episode that is under way ends, and may begin again."""
        self.classifier = classifier
        self._end_stream(now)

    def fail(self, cause: str) -> None:
        self._ear.blame(cause)

    def notify(self, message: str, now: float) -> None:
        self._send("notice", now, message)

    def snooze(self, wanted: bool, now: float) -> None:
        self._snoozed_until = now + SNOOZE_S if wanted else None
        self.notify(f"No alerts for crying for {SNOOZE_S // 60} min." if wanted else "Alerts for crying are on.", now)

    def tick(self, now: float) -> None:
        if now - self._last_audio > 1:
            self.level_db = -math.inf
        self._check_hearing(now)
        if not self.has_begun:
            return
        if self._snoozed_until is not None and now >= self._snoozed_until:
            self.snooze(False, now)
        if now - self._last_alert >= self.settings.reminder_s:
            if self.crying:
                episode = self._stream.tracker.episode()
                if self._stream.position_s - episode.end_s <= STILL_CRYING_S:  # in a pause, it may have stopped
                    self._send_episode("reminder", now, f"Still crying after {span(episode.duration_s)}.", episode)
            elif self._ear.problem:
                self._send_deaf(now, self._ear.problem)
        if now - self._last_heartbeat >= self.settings.heartbeat_s:
            self._last_heartbeat = now
            self._send("heartbeat", now, "Running.")

    def close(self, now: float, cause: str | None = None) -> None:
        """`cause` says why there is nothing more to hear, when the user did not ask to stop."""
        if cause and self.hearing:
            self._go_deaf(now, cause)
        self.hearing = False
        self._end_stream(now)
        self._send("exited", now, "No longer listening.")

    def _check_hearing(self, now: float) -> None:
        self._ear.judge(now)
        if self._ear.problem:
            if self.hearing:
                self._go_deaf(now, self._ear.problem)
        elif not self.hearing:
            self.hearing = True
            self._send("hearing_again", now, "Hearing again.")
        elif self._ear.sound_s:
            self._begin(now)

    def _begin(self, now: float) -> None:
        if not self.has_begun:
            self.has_begun, hearing = True, self.hearing and bool(self._ear.sound_s)
            greeting = "Listening." if hearing else "Started, but no sound has come yet."
            self._send("listening", now, f"{greeting} {self.settings.notice}".strip(), hearing=hearing)

    def _go_deaf(self, now: float, cause: str) -> None:
        self.hearing = False
        self._end_stream(now)
        self._send_deaf(now, cause)

    def _end_stream(self, now: float) -> None:
        self._announce(self._stream.finish(), now)
        self._stream = Stream(self.classifier, self.rules)

    def _announce(self, changes: list[Change], now: float) -> None:
        for change in changes:
            episode = change.episode
            if change.began:
                self._crying_since = self._last_audio - (self._stream.position_s - episode.start_s)
                clip = self.episode_audio.start(self.wall(self._crying_since)) if self.episode_audio else None
                self._send_episode("started", now, "A baby is crying.", episode, crying=True, clip=clip)
            else:
                length = span(episode.duration_s)
                message = (
                    f"The crying stopped after {length}."
                    if self.hearing
                    else f"Lost the sound after {length} of crying."
                )
                clip = self.episode_audio.finish() if self.episode_audio else None
                self._send_episode("stopped", now, message, episode, crying=False, clip=clip)

    def _send_deaf(self, now: float, cause: str) -> None:
        self._last_alert = now
        self._send("cant_hear", now, f"Can't hear: {cause}.", since=timestamp(self.wall(self._ear.whole_until)))

    def _send_episode(self, kind: Kind, now: float, message: str, episode: Episode, **details: Any) -> None:
        self._last_alert = now
        self._send(
            kind,
            now,
            f"{message} {wording.notice(episode.reason)}" if episode.reason else message,
            since=timestamp(self.wall(self._crying_since)),
            duration_s=episode.duration_s,
            cry_probability=episode.cry_probability,
            reason=episode.reason,
            **details,
        )

    def _send(self, kind: Kind, now: float, message: str, **details: Any) -> None:
        self._begin(now)
        state: dict[str, Any] = {
            "crying": self.crying,
            "hearing": self.hearing,
            "heartbeat_s": self.settings.heartbeat_s,
            "snoozed": self._snoozed_until is not None,
        }
        self.emit(Event(kind, timestamp(self.wall(now)), self.settings.name, message=message, **state | details))


def level_db(audio: Samples) -> float:
    """Relative to full scale."""
    return 20 * math.log10(float(audio.std()) + 1e-10)
