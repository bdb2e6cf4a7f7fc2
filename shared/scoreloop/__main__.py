from scoreloop.cli.main import main

main()
