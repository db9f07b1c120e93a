"""Usage, in the source folder:

python3 -m spec.generate headers FOLDER   writes the C++ headers
python3 -m spec.generate manual           brings the tables in docs/ up to date
"""

import sys
from pathlib import Path

from .cxx import headers
from .manual import refreshed


def _put(path: Path, text: str) -> None:
    """An unchanged file keeps its date, so that nothing is compiled again for it."""
    if not path.is_file() or path.read_text(encoding="utf-8") != text:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text, encoding="utf-8")


def main() -> None:
    match sys.argv[1:]:
        case ["headers", folder]:
            for name, text in headers().items():
                _put(Path(folder, name), text)
        case ["manual"]:
            for page in Path("docs").rglob("*.md"):
                _put(page, refreshed(page.read_text(encoding="utf-8")))
        case _:
            sys.exit(__doc__)


if __name__ == "__main__":
    main()
