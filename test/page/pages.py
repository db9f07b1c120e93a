"""A report in a browser, used as a reader uses it."""

import base64
import io
import json
import subprocess

import numpy as np
from matplotlib.image import imread

KEYS = {
    "tab": "\ue004",
    "shift": "\ue008",
    "control": "\ue009",
    "left": "\ue012",
    "up": "\ue013",
    "right": "\ue014",
    "down": "\ue015",
}
DOWN, UP = ({"type": f"pointer{way}", "button": 0} for way in ("Down", "Up"))
BROKEN_WORDS = """
const broken = [], walker = document.createTreeWalker(document.body, NodeFilter.SHOW_TEXT);
while (walker.nextNode()) {
  for (const word of walker.currentNode.data.matchAll(/\\w{2,36}/g)) {
    if (walker.currentNode.parentElement.closest("script, .command")) break;
    const range = document.createRange();
    range.setStart(walker.currentNode, word.index);
    range.setEnd(walker.currentNode, word.index + word[0].length);
    const tops = [...range.getClientRects()].map((box) => box.top);
    if (Math.max(...tops) - Math.min(...tops) > 2) broken.push(word[0]);
  }
}
return broken;
"""


def move(point):
    return {"type": "pointerMove", "x": round(point[0]), "y": round(point[1]), "duration": 0}


def pointer(sort, *actions, number=0):
    parameters = {"pointerType": sort}
    return {
        "type": "pointer",
        "id": f"{sort}{number}",
        "parameters": parameters,
        "actions": actions,
    }


def keyboard(*actions):
    return {"type": "key", "id": "keys", "actions": actions}


def key(way, name):
    return {"type": f"key{way}", "value": KEYS.get(name, name)}


def pixels(png):
    return np.rint(255 * imread(io.BytesIO(png))[:, :, :3]).astype(int)


def count_of(colour, image):
    return int((np.abs(image - list(bytes.fromhex(colour))).max(axis=2) <= 3).sum())


def on_paper(page, folder):
    """The text, and an image of all the sheets."""
    (folder / "page.pdf").write_bytes(page.browser.on_a4())
    subprocess.run(["pdftoppm", "-r", "50", "-png", "page.pdf", "sheet"], cwd=folder, check=True)
    text = subprocess.check_output(["pdftotext", "-layout", "page.pdf", "-"], cwd=folder, text=True)
    sheets = [pixels(path.read_bytes()) for path in sorted(folder.glob("sheet*.png"))]
    return " ".join(text.split()), np.concatenate(sheets)


class Page:
    def __init__(self, browser, path, width):
        self.browser = browser
        browser.open(path)
        browser.resize(width, 720)

    def each(self, selector, expression="one.innerText"):
        script = f"return [...document.querySelectorAll(arguments[0])].map((one) => {expression})"
        return self.browser.run(script, selector)

    def text(self, selector):
        return self.each(selector)[0]

    def boxes(self, selector):
        return self.each(selector, "one.getBoundingClientRect().toJSON()")

    def is_in_view(self, selector):
        width, height = self.browser.run(
            "return [document.documentElement.clientWidth, innerHeight]"
        )
        boxes = self.boxes(selector)
        return bool(boxes) and all(
            0 <= one["left"] < one["right"] <= width and 0 <= one["top"] < one["bottom"] <= height
            for one in boxes
        )

    def scroll_to(self, selector):
        self.browser.run(
            "document.querySelector(arguments[0]).scrollIntoView({block: 'center'})", selector
        )

    def click(self, selector):
        self.scroll_to(selector)
        box = self.boxes(selector)[0]
        middle = box["x"] + box["width"] / 2, box["y"] + box["height"] / 2
        self.browser.act(pointer("mouse", move(middle), DOWN, UP))

    def picture(self, name):
        return Picture(self, f"#{name}")


class Picture:
    """Places in it are shares of its axes: down, then across."""

    def __init__(self, page, root):
        self.page, self.root, self.browser = page, root, page.browser

    @property
    def tip(self):
        return self.page.text(f"{self.root} .tip")

    @property
    def caption(self):
        return self.page.text(f"{self.root} .total")

    def image(self):
        (url,) = self.page.each(f"{self.root} canvas", "one.toDataURL()")
        return pixels(base64.b64decode(url.partition(",")[2]))

    def choose(self, **choices):
        for name, text in choices.items():
            self.browser.run(
                "const menu = document.querySelector(arguments[0]);"
                "menu.selectedIndex = [...menu.options].findIndex((o) => o.text === arguments[1]);"
                "menu.dispatchEvent(new Event('change'))",
                f"{self.root} [name={name}]",
                text,
            )

    def at(self, down, across):
        canvas = f"{self.root} canvas"
        self.page.scroll_to(canvas)
        (box,), (axes,) = self.page.boxes(canvas), self.page.each(canvas, "one.dataset.axes")
        (left, width), (top, height), *_ = *json.loads(axes), (0, box["height"])
        return box["x"] + left + across * width, box["y"] + top + down * height

    def hover(self, *place):
        x, y = self.at(*place)
        self.browser.act(pointer("mouse", move((x + 1, y)), move((x, y))))
        return self.tip

    def tap(self, *place):
        self.browser.act(pointer("touch", move(self.at(*place)), DOWN, UP))
        return self.tip

    def drag(self, start, end, sort="mouse"):
        self.browser.act(pointer(sort, move(self.at(*start)), DOWN, move(self.at(*end)), UP))

    def drag_with_shift(self, start, end):
        self.browser.act(keyboard(key("Down", "shift")))
        self.drag(start, end)
        self.browser.act(keyboard(key("Up", "shift")))

    def spread(self, down, across, factor):
        """Two fingers, side by side about this place."""
        x, y = self.at(down, across)
        self.browser.act(
            *(
                pointer("touch", move((x + dx, y)), DOWN, move((x + factor * dx, y)), UP, number=n)
                for n, dx in enumerate((-10, 10))
            )
        )

    def scroll_with_control(self, place, turns):
        x, y = map(round, self.at(*place))
        turn = {"type": "scroll", "x": x, "y": y, "deltaX": 0, "deltaY": -120}
        self.browser.act(keyboard(key("Down", "control")))
        self.browser.act({"type": "wheel", "id": "wheel", "actions": [turn] * turns})
        self.browser.act(keyboard(key("Up", "control")))

    def tab_into(self):
        self.page.each(f"{self.root} [name=reset]", "one.focus()")
        return self.press("tab")

    def press(self, *names):
        self.browser.act(keyboard(*(key(way, name) for name in names for way in ("Down", "Up"))))
        return self.tip
