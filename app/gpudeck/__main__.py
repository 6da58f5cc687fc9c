from gpudeck.cli import main

main()
