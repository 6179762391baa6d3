"""How a verdict is put to a parent, in every interface: calmly, and as a likeness."""

from ..runtime.verdict import Verdict
from ..spans import Span, total_seconds
from ..text import span

DISCLAIMER = "Bbcry is not a medical device. If you are worried about your baby, call a doctor."
RESEARCH_ONLY = (
    "Research output only: the sound is closest to the corpus's '{}' class. This is not a finding about your baby."
)
LIKENESSES = {
    "pain": "It sounds like a pain cry.",
    "discomfort": "It sounds like everyday crying, not like the pain cries. That does not rule out pain.",
    "hunger": "It sounds like a hunger cry. That does not rule out pain.",
    "normal": "It sounds like the corpus's 'normal' class of cry. That is not an all-clear.",
}
CLINICAL_STEMS = ("asphyx", "deaf")


def headline(verdict: Verdict) -> str:
    if verdict.crying:
        return "A baby is crying."
    return f"{no_crying(verdict.duration_s, verdict.unheard, verdict.warnings)}."


def no_crying(duration_s: float, unheard: list[Span], warnings: list[str]) -> str:
    """Plain "no crying" is said only of a recording that was heard whole."""
    if any(start_s <= 0 and end_s >= duration_s for start_s, end_s in unheard):
        return "Couldn't hear anything"
    if unheard_s := round(total_seconds(unheard)):
        return f"No baby crying heard, but {span(unheard_s)} could not be heard"
    return "No baby crying heard, but part of it could not be heard" if warnings else "No baby crying heard"


def is_clinical(reason: str) -> bool:
    return any(stem in reason.lower() for stem in CLINICAL_STEMS)


def likeness(reason: str) -> str:
    if is_clinical(reason):
        return RESEARCH_ONLY.format(reason)
    return LIKENESSES.get(reason.lower(), f"It sounds like a '{reason}' cry. That does not rule out other causes.")


def notice(reason: str) -> str:
    """What goes with a reason wherever a program passes it on."""
    return f"{likeness(reason)} {DISCLAIMER}"


def notice_field(reason: str | None) -> dict[str, str]:
    return {"notice": notice(reason)} if reason else {}


def explanation(verdict: Verdict) -> str:
    """What can be said about why; empty when there is no cry, or the model knows no reasons."""
    if not verdict.crying or len(verdict.reason_scores) < 2:
        return ""
    if verdict.reason is not None:
        return likeness(verdict.reason)
    if verdict.reasons_proven:
        return "The sound alone does not say why."
    ranked = sorted(verdict.reason_scores.items(), key=lambda item: -item[1])
    scores = ", ".join(f"{label} {score:.0%}" for label, score in ranked)
    return (
        "This model's reasons are not supported by tests on unseen infants. "
        f"As research output, not a finding or an all-clear: {scores}."
    )
