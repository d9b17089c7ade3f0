"""`python -m sessiond.daemon`, which the installed units run."""

import sys

from .main import main

sys.exit(main())
