"""The program's entry point."""

import sys


def main() -> None:
    try:
        from streamseg.cli.commands import (
            execute,
        )  # here, so that Ctrl-C during the imports is quiet too

        sys.exit(execute(sys.argv[1:]))
    except KeyboardInterrupt:
        sys.exit(130)


if __name__ == "__main__":
    main()
