"""`python -m weighup` is the `weighup` command."""

from weighup.cli.main import main

if __name__ == "__main__":
    main()
