"""`python -m sklearn_aam`."""

from .cli import main

if __name__ == "__main__":
    raise SystemExit(main())
