"""Names that every layer shares. Importing this costs nothing."""

SHIPPED_MODELS = ("bbcry-edge", "bbcry-v4")
DEFAULT_MODEL = SHIPPED_MODELS[0]

NO_CRY = "no_cry"
NOT_HEARD = "not heard"
SOME_CRY = "cry"  # beside named reasons, this means "one of them"
UNSURE = "unsure"
