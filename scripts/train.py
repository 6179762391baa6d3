"""`bbcry train`, as a script for `accelerate launch`."""

import sys

from bbcry_hf.cli import main

if __name__ == "__main__":
    sys.argv.insert(1, "train")
    main()
