"""`python -m nmffront`."""

from nmffront.cli import main

if __name__ == "__main__":
    main(prog_name="nmffront")
