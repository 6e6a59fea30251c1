import sys

from prm_judge._cli.main import main

sys.exit(main())
