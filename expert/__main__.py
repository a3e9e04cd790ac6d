import sys

from expert.cli import main

sys.exit(main())
