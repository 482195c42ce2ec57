"""`python tools/litcuda ...` works from a bare checkout, with no install step."""

import os
import sys

if not __package__:
    sys.path[0] = os.path.dirname(os.path.dirname(os.path.abspath(__file__)))

if sys.argv[1:2] == ["tool"]:  # starts with every compile and link, so it loads little
    from litcuda.build.tool import main
else:
    from litcuda.commands.main import main

sys.exit(main())
