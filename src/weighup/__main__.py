"""`python -m weighup` is the `weighup` command."""

from weighup.cli.main import process

if __name__ == "__main__":
    process()
