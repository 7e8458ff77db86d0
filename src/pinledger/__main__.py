"""`python -m pinledger`."""

from pinledger.commands.main import main

raise SystemExit(main())
