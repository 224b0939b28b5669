"""Run the command line as ``python -m waxglm``."""

from waxglm.cli import main

raise SystemExit(main())
