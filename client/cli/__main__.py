"""`python -m sessiond.client.cli` is `sessions`, for a program that cannot count on the PATH."""

import sys

from .main import main

sys.exit(main())
