from pestscout.cli import main

main()
