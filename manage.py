#!/usr/bin/env python
from constal.cli import main

if __name__ == "__main__":
    main()
