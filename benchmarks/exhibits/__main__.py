"""`python -m exhibits NAME FOLDER` makes one model. zoo.py runs it with the newest packages on the path."""

import sys
from pathlib import Path

from .catalogue import ZOO

ZOO[sys.argv[1]].make(Path(sys.argv[2]))
