"""Run the command line as `python -m unrain`."""

from unrain.cli import main

if __name__ == "__main__":
    main()
