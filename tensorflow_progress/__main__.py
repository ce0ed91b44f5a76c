"""`python -m tensorflow_progress` is the `tensorflow-progress` command."""

from .cli import main

if __name__ == "__main__":
    main()
