// What the page's pictures share: zooming, moving and reading them by mouse, touch and keyboard.
"use strict";
const peerscope = (() => {
  const INK = "#1f2328", FAINT = "#59636e", BLANK = "#f1f1ee", MARK = "#d1242f";
  const PAPER = 720;
  const clamp = (value, low, high) => Math.min(Math.max(value, low), high);

  // These two give the same figures as their namesakes in wording.py, and so as the tables.
  function duration(seconds) {
    for (const [unit, length, least = length] of [["h", 3600, 6000], ["min", 60, 1000], ["s", 1], ["ms", 1e-3], ["us", 1e-6]]) {
      const value = Math.abs(seconds) / length, digits = (value < 9.995) + (value < 99.95);
      const format = { minimumFractionDigits: digits, maximumFractionDigits: digits };
      if (Math.abs(seconds) >= 0.9995 * least) return `${(seconds / length).toLocaleString("en-US", format)} ${unit}`;
    }
    return seconds ? `${Math.round(seconds * 1e9)} ns` : "0 s";
  }

  function size(bytes) {
    let power = 0;
    for (; bytes >= 999.95 && power < 6; power++) bytes /= 1000;
    return `${bytes.toFixed(power ? 1 : 0)} ${["", ..."kMGTPE"][power]}B`;
  }

  // The least of 1, 2, 5, 10, 20 and so on that is not below `rough`.
  function roundStep(rough) {
    const power = 10 ** Math.floor(Math.log10(rough));
    return power * ([1, 2, 5].find((factor) => factor * power >= rough) ?? 10);
  }

  function label(pen, text, x, y, align = "left", colour = INK) {
    Object.assign(pen, { textAlign: align, textBaseline: "middle", fillStyle: colour });
    pen.fillText(text, x, y);
  }

  function outline(pen, x, y, width, height, colour = INK) {
    for (const [strokeStyle, lineWidth] of [["white", 4], [colour, 2]]) {
      Object.assign(pen, { strokeStyle, lineWidth });
      pen.strokeRect(x, y, width, height);
    }
    pen.lineWidth = 1;
  }

  // Marks round times on an axis of nanoseconds, in the 16 pixels below `top`.
  function timeTicks(pen, axis, top) {
    const reach = Math.max(-axis.start, axis.end);
    const long = axis.span >= 6e12 ? [3.6e12, "h"] : axis.span >= 1e12 ? [6e10, "min"] : null;
    const [size, unit] = long ?? [[1e9, "s"], [1e6, "ms"], [1e3, "us"]].find(([one]) => reach >= one) ?? [1, "ns"];
    const step = size * roundStep(axis.span / size / Math.max(axis.pixels / 110, 2));
    const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    for (let tick = Math.ceil(axis.start / step); tick * step <= axis.end; tick++) {
      const x = axis.toPixel(tick * step), text = `${((tick * step) / size).toFixed(digits)} ${unit}`;
      pen.fillStyle = FAINT;
      pen.fillRect(x - 0.5, top, 1, 16);
      if (axis.holds(x + pen.measureText(text).width - 6)) label(pen, text, x + 4, top + 9, "left", FAINT);
    }
  }

  // The visible part of an axis. It is never rounded, since zooming would then drift.
  class Axis {
    constructor(least, most, shortest, home = [least, most]) {
      Object.assign(this, { least, most, shortest, home, pixel: 0, pixels: 1 });
      this.reset();
    }

    get end() { return this.start + this.span; }
    get isWhole() { return this.span >= this.most - this.least; }
    toPixel(value) { return this.pixel + ((value - this.start) / this.span) * this.pixels; }
    toValue(pixel) { return this.start + ((pixel - this.pixel) / this.pixels) * this.span; }
    holds(pixel) { return this.pixel <= pixel && pixel < this.pixel + this.pixels; }
    allowed(span) { return Math.min(Math.max(span, this.shortest), this.most - this.least); }
    reset() { this.show(...this.home); }
    move(by) { this.start = clamp(this.start + by, this.least, this.most - this.span); }

    show(from, to) {
      this.span = this.allowed(to - from);
      this.start = (from + to - this.span) / 2;
      this.move(0);
    }

    zoom(factor, pivot) {
      const span = this.allowed(this.span / factor);
      const start = pivot - ((pivot - this.start) * span) / this.span;
      this.show(start, start + span);
    }

    reveal(value) {
      if (value < this.start || value > this.end) this.move(value - this.start - this.span / 2);
    }
  }

  // `root` holds what viewer.html makes. A point is [x, y] in the canvas's pixels. `picture` has:
  //   axes               the horizontal Axis; and the vertical one, if it is a square that zooms
  //   layout(width)      places the axes, and returns the height
  //   draw(pen)
  //   describe(point)    the text of the tip, if any
  //   step(dx, dy, far)  moves the keyboard's cursor, and returns { values: on the axes, text(), y }
  //   forget()           drops that cursor
  //   snap(from, to)     optional: widens a stretch of an axis that was dragged over
  function viewer(root, picture) {
    const [frame, canvas, tip, band] = [".frame", "canvas", ".tip", ".band"].map((one) =>
      root.querySelector(one));
    const pen = canvas.getContext("2d");
    const pressed = new Map(); // by pointer: where it went down, and where it is
    let width = 0, widest = Infinity, cursor = null, hasMoved = false;

    function draw() {
      width = Math.min(frame.clientWidth, widest);
      if (!width) return;
      const height = picture.layout(width);
      // Twice the screen's pixels print well, but browsers limit the size of a canvas.
      const scale = Math.min(Math.max(devicePixelRatio, 2), 16000 / height);
      Object.assign(canvas, { width: width * scale, height: height * scale });
      pen.scale(scale, scale);
      pen.font = "12px system-ui, sans-serif";
      picture.draw(pen);
      canvas.dataset.axes = JSON.stringify(picture.axes.map((axis) => [axis.pixel, axis.pixels]));
      canvas.style.touchAction = picture.axes[1]?.isWhole === false ? "none" : "pan-y";
    }

    function say(text, [x, y] = []) {
      Object.assign(tip, { textContent: text ?? "", hidden: !text });
      if (!text) return;
      const box = frame.getBoundingClientRect(), screen = document.documentElement;
      const fit = (at, length, room) =>
        clamp(at + 14 + length < room ? at + 14 : at - 14 - length, 2, room - length - 2);
      tip.style.left = `${fit(box.left + x, tip.offsetWidth, screen.clientWidth) - box.left}px`;
      tip.style.top = `${fit(box.top + y, tip.offsetHeight, screen.clientHeight) - box.top}px`;
    }

    function step(dx = 0, dy = 0, far = false) {
      cursor = picture.step(dx, dy, far);
      picture.axes.forEach((axis, n) => axis.reveal(cursor.values[n]));
      draw();
      const [x, y = cursor.y] = picture.axes.map((axis, n) => axis.toPixel(cursor.values[n]));
      const top = frame.getBoundingClientRect().top + y;
      if (top < 80 || top > innerHeight - 40) scrollBy(0, top - innerHeight / 2);
      say(cursor.text(), [x, y]);
    }

    function refresh() {
      picture.forget();
      cursor = null;
      say();
      draw();
    }

    function change(action) {
      picture.axes.forEach(action);
      refresh();
    }

    const reset = () => change((axis) => axis.reset());
    const middle = (axis) => axis.start + axis.span / 2;
    const isInside = (point) => picture.axes.every((axis, n) => axis.holds(point[n]));

    function read(point) {
      if (cursor) refresh();
      say(isInside(point) ? picture.describe(point) : "", point);
    }

    function pointOf(event) {
      const box = canvas.getBoundingClientRect();
      return [event.clientX - box.left, event.clientY - box.top];
    }

    // For each axis, the pixels that a drag has marked.
    function marked({ from, at }) {
      const length = Math.max(...picture.axes.map((_, n) => Math.abs(at[n] - from[n])));
      return picture.axes.map((_, n) =>
        at[n] < from[n] ? [from[n] - length, from[n]] : [from[n], from[n] + length]);
    }

    // One finger, or the mouse with Shift, moves the picture. Two fingers also zoom it.
    function follow(finger, to) {
      const other = [...pressed.values()].find((one) => one !== finger)?.at;
      const gap = (point) => Math.max(Math.hypot(point[0] - other[0], point[1] - other[1]), 1);
      const centre = (point, n) => (other ? (point[n] + other[n]) / 2 : point[n]);
      change((axis, n) => {
        const held = axis.toValue(centre(finger.at, n));
        if (other) axis.zoom(gap(to) / gap(finger.at), held);
        axis.move(held - axis.toValue(centre(to, n)));
      });
    }

    canvas.addEventListener("pointerdown", (event) => {
      if (event.button !== 0 || !isInside(pointOf(event))) return;
      hasMoved = pressed.size > 0;
      const carries = event.pointerType === "touch" || event.shiftKey;
      pressed.set(event.pointerId, { from: pointOf(event), at: pointOf(event), carries });
      canvas.setPointerCapture(event.pointerId);
    });

    canvas.addEventListener("pointermove", (event) => {
      const point = pointOf(event), press = pressed.get(event.pointerId);
      if (!press) return read(point);
      hasMoved ||= Math.hypot(point[0] - press.from[0], point[1] - press.from[1]) > 5;
      if (!hasMoved) return;
      if (press.carries) follow(press, point);
      press.at = point;
      if (press.carries) return;
      const [[left, right], [top, bottom] = [0, canvas.clientHeight]] = marked(press);
      const sides = { left, top, width: right - left, height: bottom - top };
      for (const [side, pixels] of Object.entries(sides)) band.style[side] = `${pixels}px`;
      band.hidden = false;
      say();
    });

    function release(event) {
      const press = pressed.get(event.pointerId);
      pressed.delete(event.pointerId);
      band.hidden = true;
      if (!press || event.type === "pointercancel") return;
      if (!hasMoved) return read(press.from);
      if (press.carries) return;
      const stretches = marked(press)
        .map((pixels, n) => pixels.map((pixel) => picture.axes[n].toValue(pixel)))
        .map((stretch) => picture.snap?.(...stretch) ?? stretch);
      const span = Math.max(...stretches.map(([from, to]) => to - from));
      change((axis, n) => axis.show(stretches[n][0], stretches[n][0] + span));
    }

    canvas.addEventListener("pointerup", release);
    canvas.addEventListener("pointercancel", release);
    canvas.addEventListener("pointerleave", (event) => event.pointerType === "touch" || cursor || say());
    canvas.addEventListener("dblclick", reset);
    canvas.addEventListener("blur", refresh);
    canvas.addEventListener("focus", () => canvas.matches(":focus-visible") && step());

    canvas.addEventListener("wheel", (event) => {
      const point = pointOf(event);
      if (!(event.ctrlKey || event.shiftKey) || !isInside(point)) return;
      event.preventDefault();
      const turn = (event.deltaY || event.deltaX) * (event.deltaMode ? 30 : 1);
      change((axis, n) => {
        if (event.ctrlKey) axis.zoom(Math.exp(-turn / 300), axis.toValue(point[n]));
        else if (n === 0) axis.move((turn / axis.pixels) * axis.span);
      });
      read(point);
    }, { passive: false });

    canvas.addEventListener("keydown", (event) => {
      const way = { ArrowLeft: [-1, 0], ArrowRight: [1, 0], ArrowUp: [0, -1], ArrowDown: [0, 1] };
      const factor = { "+": 2, "=": 2, "-": 0.5 }[event.key];
      if (event.ctrlKey || event.metaKey || event.altKey) return;
      if (event.key in way) {
        step(...way[event.key], event.shiftKey);
      } else if (factor) {
        if (!cursor) step();
        picture.axes.forEach((axis, n) => axis.zoom(factor, cursor.values[n]));
        step();
      } else if (event.key === "0") {
        reset();
      } else if (event.key === "Escape") {
        refresh();
      } else {
        return;
      }
      event.preventDefault();
    });

    const button = (name) => root.querySelector(`button[name=${name}]`);
    button("in").onclick = () => change((axis) => axis.zoom(2, middle(axis)));
    button("out").onclick = () => change((axis) => axis.zoom(0.5, middle(axis)));
    button("reset").onclick = reset;
    // A frame later, since drawing changes the height of what is observed.
    const fit = () => frame.clientWidth === width || refresh();
    new ResizeObserver(() => requestAnimationFrame(fit)).observe(frame);
    addEventListener("DOMContentLoaded", fit);
    // Drawn for the width of paper, its letters are not shrunk.
    addEventListener("beforeprint", () => { widest = PAPER; refresh(); });
    addEventListener("afterprint", () => { widest = Infinity; refresh(); });
    return { refresh, step };
  }

  return { INK, FAINT, BLANK, MARK, Axis, clamp, duration, label, outline, roundStep, size, timeTicks, viewer };
})();
