"""`python -m greencast`."""

import sys

from greencast.cli import main

sys.exit(main())
