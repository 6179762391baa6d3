"""Writes a manifest of Donate-a-Cry's confirmed cries under their parents' five reasons: DATA_FOLDER OUT.csv"""

import csv
import sys
from pathlib import Path

from bbcry_hf.corpora import read_corpus

if __name__ == "__main__":
    cries = [clip for clip in read_corpus(sys.argv[1]).clips if (clip.source, clip.label) == ("donateacry", "cry")]
    with Path(sys.argv[2]).open("x", encoding="utf-8", newline="") as file:
        csv.writer(file).writerows(
            [("path", "label", "group"), *((clip.path, clip.kind, clip.group) for clip in cries)]
        )
