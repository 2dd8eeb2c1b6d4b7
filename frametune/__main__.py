"""`python -m frametune` is the `frametune` command."""

from frametune.cli import main

if __name__ == "__main__":
    main()
