from hushtab.cli.main import main

main()
