"""One file for each kind of fault. Each defines `FAULT`, and is named in `faults.registry`."""
