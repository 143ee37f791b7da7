from nodwyn.cli.main import main

raise SystemExit(main())
