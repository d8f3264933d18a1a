import sys

from pbdebug.cli import main

sys.exit(main())
