from preping_cli.main import main

main()
