"""When a clip or a line of the log has been kept for long enough."""

from datetime import datetime, timedelta

from ..audio.start_time import CLOCK_UNSET_BEFORE
from ..scanning.night import night_of

PRUNE_EVERY_S = 3600


def is_expired(moment: datetime, keep_days: int | None) -> bool:
    """Nights expire whole. What was stamped before the clock was set has no known age, and stays."""
    if keep_days is None or moment.year < CLOCK_UNSET_BEFORE:
        return False
    return night_of(moment) < night_of(datetime.now().astimezone()) - timedelta(days=keep_days)
