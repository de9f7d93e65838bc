from schedbus_cli.main import main

main()
