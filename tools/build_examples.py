"""Compile each examples/kernels/*.cu to the PTX beside it. Needs nvcc on PATH."""

import re
import subprocess
from pathlib import Path

KERNELS = Path(__file__).parent.parent / "examples" / "kernels"
FILE_DIRECTIVE = re.compile(r'^(\s*\.file\s+\d+\s+)"([^"]*)".*$', re.MULTILINE)


def portable(directive: re.Match[str]) -> str:
    """A `.file` line without the folders of the machine that compiled it."""
    _, include, header = directive[2].rpartition("/include/")
    path = f"cuda/include/{header}" if include else Path(directive[2]).name
    return f'{directive[1]}"{path}"'


def main() -> None:
    for source in sorted(KERNELS.glob("*.cu")):
        output = source.with_suffix(".ptx")
        flags = ["-ptx", "-lineinfo", "-arch=sm_80"]
        subprocess.run(["nvcc", *flags, source, "-o", output], check=True)
        output.write_text(FILE_DIRECTIVE.sub(portable, output.read_text()))


if __name__ == "__main__":
    main()
