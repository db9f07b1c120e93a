"""`python3 -m peerscope`."""

import sys

from peerscope.cli.main import main

sys.exit(main())
