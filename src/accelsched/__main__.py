"""`python -m accelsched`."""

import sys

from accelsched.cli._main import console

if __name__ == "__main__":
    sys.exit(console())
