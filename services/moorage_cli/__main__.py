from moorage_cli.main import main

main()
