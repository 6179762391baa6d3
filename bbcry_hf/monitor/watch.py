"""Decides what to tell, and when. It is given the audio and the time, so it needs no threads and no clock."""

import math
from collections.abc import Callable
from typing import Any

from ..audio import SAMPLE_RATE, Samples
from ..audio.silence import DEAD_AFTER_S, is_flat
from ..reporting import wording
from ..runtime.classifier import Classifier
from ..runtime.episodes import Stream
from ..runtime.rules import EpisodeRules
from ..runtime.tracking import Change, Episode
from ..text import span
from .clips import ClipRecorder
from .events import Event, Kind, timestamp
from .settings import WatchSettings

STILL_CRYING_S = 1.5
NO_SOUND, ONLY_ZEROS = "no sound is arriving", "the source gives only digital silence"


class Watch:
    """`now` is always seconds on a steady clock; `wall` turns such a time into a Unix one."""

    def __init__(
        self,
        classifier: Classifier,
        rules: EpisodeRules,
        settings: WatchSettings,
        emit: Callable[[Event], None],
        now: float,
        wall: Callable[[float], float] = float,
        clips: ClipRecorder | None = None,
    ) -> None:
        self.classifier, self.rules, self.settings = classifier, rules, settings
        self.emit, self.wall, self.clips = emit, wall, clips
        self.hearing = True
        self.level_db = -math.inf
        self._stream = Stream(classifier, rules)
        self._cause = NO_SOUND
        self._last_audio = self._last_sound = self._last_heartbeat = self._last_alert = self._crying_since = now
        self._send("listening", now, f"Listening. {settings.notice}".strip())

    @property
    def crying(self) -> bool:
        return self._stream.tracker.crying

    def hear(self, block: Samples, now: float) -> None:
        if len(block):
            self._last_audio = now
            self.level_db = 20 * math.log10(float(block.std()) + 1e-10)
            if is_flat(block):
                self._cause = ONLY_ZEROS
            else:
                self._last_sound, self._cause = now, NO_SOUND
                if not self.hearing:
                    self.hearing = True
                    self._send("hearing_again", now, "Hearing again.")
            if self.clips:
                self.clips.push(block)
            self._announce(self._stream.push(block), now)
        self.tick(now)

    def switch(self, classifier: Classifier, now: float) -> None:
        """Goes on with another model. An episode that is under way ends, and may begin again."""
        self.classifier = classifier
        self._end_stream(now)

    def fail(self, cause: str) -> None:
        """Notes why the source broke. A quick reconnection then raises no alarm."""
        self._cause = cause

    def tick(self, now: float) -> None:
        if now - self._last_audio > 1:
            self.level_db = -math.inf
        if self.hearing and now - self._last_sound >= DEAD_AFTER_S:
            self._go_deaf(now)
        if now - self._last_alert >= self.settings.reminder_s:
            if self.crying:
                episode = self._stream.tracker.episode()
                if self._stream.position_s - episode.end_s <= STILL_CRYING_S:  # in a pause, it may have stopped
                    self._send_episode("reminder", now, f"Still crying after {span(episode.duration_s)}.", episode)
            elif not self.hearing:
                self._send_deaf(now)
        if now - self._last_heartbeat >= self.settings.heartbeat_s:
            self._last_heartbeat = now
            self._send("heartbeat", now, "Running.")

    def close(self, now: float, cause: str | None = None) -> None:
        """`cause` says why there is nothing more to hear, when the user did not ask to stop."""
        if cause and self.hearing:
            self._cause = cause
            self._go_deaf(now)
        self.hearing = False
        self._end_stream(now)
        self._send("exited", now, "No longer listening.")

    def _go_deaf(self, now: float) -> None:
        self.hearing = False
        self._end_stream(now)
        self._send_deaf(now)

    def _end_stream(self, now: float) -> None:
        self._announce(self._stream.finish(), now)
        self._stream = Stream(self.classifier, self.rules)

    def _announce(self, changes: list[Change], now: float) -> None:
        for change in changes:
            episode = change.episode
            if change.began:
                self._crying_since = self._last_audio - (self._stream.position_s - episode.start_s)
                if self.clips:
                    self.clips.start()
                self._send_episode("started", now, "A baby is crying.", episode, crying=True)
            else:
                length = span(episode.duration_s)
                message = (
                    f"The crying stopped after {length}."
                    if self.hearing
                    else f"Lost the sound after {length} of crying."
                )
                clip = self.clips.save(self.wall(self._crying_since)) if self.clips else None
                self._send_episode("stopped", now, message, episode, crying=False, clip=clip)

    def _send_deaf(self, now: float) -> None:
        self._last_alert = now
        self._send("cant_hear", now, f"Can't hear: {self._cause}.", since=timestamp(self.wall(self._last_sound)))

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
        state: dict[str, Any] = {
            "crying": self.crying,
            "hearing": self.hearing,
            "heartbeat_s": self.settings.heartbeat_s,
        }
        self.emit(Event(kind, timestamp(self.wall(now)), self.settings.name, message=message, **state | details))


def duration_of(block: Samples) -> float:
    return len(block) / SAMPLE_RATE
