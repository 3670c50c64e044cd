"""Check that each folder of src/ includes only headers of its own and of earlier LAYERS.

The client is a program of its own: it shares no header with the extension or the server.
"""

import re
import sys
from collections.abc import Iterator
from pathlib import Path

INCLUDE = re.compile(r'\s*#\s*include\s+["<]([^">]+)[">]')


def violations(top: Path) -> Iterator[str]:
    makefile = (top / "Makefile").read_text()
    layers = re.findall(r"^LAYERS = (.*)", makefile, re.MULTILINE)[0].split()
    src = (top / "src").resolve()
    for path in sorted(src.glob("*/**/*.[ch]")):
        name = path.relative_to(src.parent)
        layer = name.parts[1]
        if layer == "client":
            closed = [src, *(src / folder for folder in layers)]
        elif layer in layers:
            closed = [src / folder for folder in [*layers[layers.index(layer) + 1 :], "client"]]
        else:
            yield f"{name}: {layer} is not in the Makefile's LAYERS"
            continue
        for number, line in enumerate(path.read_text().splitlines(), start=1):
            if not (include := INCLUDE.match(line)):
                continue
            # The server has a catalog/ too, so only a header that exists here counts as ours.
            headers = [(base / include[1]).resolve() for base in (path.parent, src)]
            if any(header.exists() and header.parent in closed for header in headers):
                yield f"{name}:{number}: {include[1]} is not for {layer} to use"


if __name__ == "__main__":
    sys.exit("\n".join(violations(Path.cwd())) or None)
