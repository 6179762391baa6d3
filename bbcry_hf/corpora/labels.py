"""What a corpus's labels mean: no crying, some cry, or a reason. One that could mean either is refused by name."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from ..errors import CorpusError
from ..names import NO_CRY, SOME_CRY, UNSURE
from .corpus import Corpus

BABY, CRY = "(?:baby|babies|infant|child|newborn)", "(?:cry|cries|crying)"
SPELLED_NO_CRY = re.compile(
    rf"{BABY}?(?:no|not|non|none|without)a?{BABY}?{CRY}(?:ing|sounds?)?|{CRY}free|(?:no|not|non){BABY}"
)
SPELLED_CRY = re.compile(rf"{BABY}?{CRY}{BABY}?(?:sounds?)?")
OTHER_SOUNDS = re.compile(
    rf"(?:{BABY}|adult|white|background|ambient|room)?"
    "(?:noises?|silence|silent|quiet|background|ambien(?:t|ce)|speech|talk(?:ing)?|music|tv|television|snor(?:e|ing)"
    "|laugh(?:s|ter|ing)?|giggl(?:e|ing)|babbl(?:e|ing)|coo(?:ing)?|cough(?:ing)?|sneez(?:e|ing)|cats?|dogs?)"
)
# These say nothing by themselves: 0 may be the first of five reasons, and "other" a cry for some other reason.
OPAQUE = re.compile(r"-?\d+(?:[.,]\d+)?|yes|no|y|n|true|false|pos(?:itive)?|neg(?:ative)?|none|others?|misc|unknown")
KNOWN_REASONS = re.compile(
    "pain|hung|discomfort|uncomfortable|tired|sleepy|burp|colic|lonely|scared|cold|hot|asphyx|deaf|cry"
)


def normal_name(text: str) -> str:
    return " ".join(unicodedata.normalize("NFKC", text).casefold().split())


def normal_label(text: str) -> str:
    return normal_name(text).rstrip(".")


def letters(label: str) -> str:
    """`301 - Crying baby` as `cryingbaby`."""
    return re.sub(r"[\W\d_]", "", label)


def meaning(label: str) -> str:
    if SPELLED_NO_CRY.fullmatch(letters(label)) or OTHER_SOUNDS.fullmatch(letters(label)):
        return NO_CRY
    # Numbered cries, as in `cry 1` and `cry 2`, are classes of their own.
    return SOME_CRY if SPELLED_CRY.fullmatch(letters(label)) and not label[-1].isdigit() else label


def with_meanings(corpus: Corpus, given: Mapping[str, str]) -> Corpus:
    """The corpus under Bbcry's labels. `given` is the user's word on some of them, and is never doubted."""
    written = sorted({clip.label for clip in corpus.clips})
    stated = {normal_label(old): normal_label(new) for old, new in given.items()}
    if absent := sorted(set(stated) - set(written)):
        raise CorpusError(f"{corpus.name} has no label {absent[0]!r}; it has {', '.join(written)}")
    meanings = {label: meaning(stated.get(label, label)) for label in written}
    if doubtful := [label for label in doubtful_labels(meanings) if label not in stated]:
        raise CorpusError(
            f"it is not clear whether {', '.join(map(repr, doubtful))} in {corpus.name} means crying. "
            f'Say which, as in --label "{doubtful[0]}=no_cry", or =cry, or the name of a reason'
        )
    clips = [replace(clip, label=meanings[clip.label], kind=clip.kind or kind_of(clip.label)) for clip in corpus.clips]
    return replace(corpus, clips=clips, renamed={old: new for old, new in meanings.items() if old != new})


def kind_of(label: str) -> str:
    return label if OTHER_SOUNDS.fullmatch(letters(label)) else ""


def doubtful_labels(meanings: Mapping[str, str]) -> list[str]:
    reasons = [label for label, meant in meanings.items() if meant not in (NO_CRY, SOME_CRY, UNSURE)]
    # Beside `cry`, and with no label for its absence, an unfamiliar word is as likely another sound as a reason.
    lists_sounds = SOME_CRY in meanings.values() and not any(SPELLED_NO_CRY.fullmatch(letters(old)) for old in meanings)
    return [label for label in reasons if OPAQUE.fullmatch(label) or (lists_sounds and not KNOWN_REASONS.search(label))]
