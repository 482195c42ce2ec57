"""Where this copy of litcuda is, and how to start it again."""

import sys
from pathlib import Path

PACKAGE = Path(__file__).parent.parent
LITCUDA = [sys.executable, str(PACKAGE)]
