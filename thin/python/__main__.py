"""Starts the bridge. Any Python can parse this file, so one that is too old can say so."""

import sys

OLDEST = (3, 7)

if tuple(sys.version_info) < OLDEST:
    sys.exit("it is Python " + sys.version.split()[0] + ", and 3.7 or later is needed")
else:
    from rsalt_bridge.serve import main

    main(sys.argv[1])
