from _anisogrid_command import main

main()
