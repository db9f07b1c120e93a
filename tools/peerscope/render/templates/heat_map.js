// Draws the panels of render/heat_maps/page.py. Where many pairs share a square on the
// screen, the square shows the busiest, so that zooming out never hides a hot pair.
(() => {
  "use strict";
  const root = document.currentScript.parentElement;
  const data = JSON.parse(root.querySelector("script").textContent);
  const canvas = root.querySelector("canvas");
  const tip = root.querySelector(".tip");
  const pen = canvas.getContext("2d");
  const control = (name) => root.querySelector(`[name=${name}]`);

  const WIDTH = 760, HEIGHT = 620, LEFT = 76, TOP = 10, SIDE = 560, SQUARES = 187;
  const BLANK = "#f1f1ee", INK = "#1f2328";
  const VIRIDIS = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
    [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];
  const HEAT = [[255, 255, 204], [254, 217, 118], [253, 141, 60], [227, 26, 28], [128, 0, 38]];
  const PALETTE = data.linear ? HEAT : VIRIDIS;

  let matrix, values, low, high;
  let zoom; // the visible cells: x, y and span
  let squares, step; // the pair that each square shows, and the cells along a square's side
  let dragFrom = null;

  const byNode = () => control("by").value === "node";
  const cellCount = () => Math.ceil(matrix.size / matrix.width);
  const squareCount = () => Math.ceil(zoom.span / step);
  const exact = (number) => BigInt(number).toLocaleString("en-US");
  const name = (index) => (byNode() ? data.nodes[index] : String(index));
  const axis = (index) => data.axes[index].replace("rank", control("by").value);

  function short(value) {
    if (control("value").value === "seconds") {
      const [size, unit] = [[1, "s"], [1e-3, "ms"], [1e-6, "µs"]].find(([one]) => value >= one) ?? [1e-9, "ns"];
      return value ? `${+(value / size).toPrecision(3)} ${unit}` : "0 s";
    }
    let power = 0;
    for (; value >= 999.5 && power < 6; power++) value /= 1000;
    const prefix = ["", "k", "M", "G", "T", "P", "E"][power];
    return +value.toPrecision(3) + (control("value").value === "bytes" ? ` ${prefix}B` : prefix);
  }

  const shade = (value) =>
    data.linear ? value / high : Math.log(Math.max(value, low) / low) / Math.log(high / low);

  function colour(share) {
    const at = Math.min(share, 0.9999) * (PALETTE.length - 1), stop = Math.floor(at);
    const mix = PALETTE[stop].map((part, i) => part + (PALETTE[stop + 1][i] - part) * (at - stop));
    return `rgb(${mix.map(Math.round)})`;
  }

  function select() {
    let [text, panels] = data.views[control("scope").selectedIndex][1][control("kind").value];
    const before = matrix;
    matrix = data.panels[panels[control("by").value]];
    values = matrix.values[control("value").value].map(Number);
    high = values.reduce((a, b) => Math.max(a, b), data.linear ? 1e-9 : 10);
    low = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), high / 10);
    low = 10 ** Math.floor(Math.log10(low));

    if (matrix.width > 1) {
      const cell = `${matrix.width} × ${matrix.width} ${control("by").value}s`;
      text += matrix.averaged
        ? ` Each cell is a lower bound on the busiest pair of ${cell}.`
        : ` Each cell shows the busiest pair of ${cell}.`;
    }
    root.querySelector(".total").textContent = text;
    if (before?.size !== matrix.size) return zoomOut();
    const ratio = before.width / matrix.width;
    zoomTo(zoom.x * ratio, zoom.y * ratio, zoom.span * ratio);
  }

  function zoomTo(x, y, span) {
    span = Math.min(Math.max(Math.round(span), 2), cellCount());
    const inside = (start) => Math.min(Math.max(Math.round(start), 0), cellCount() - span);
    zoom = { x: inside(x), y: inside(y), span };
    step = Math.ceil(span / SQUARES);
    const count = squareCount();
    squares = new Map();
    values.forEach((value, pair) => {
      const column = Math.floor(matrix.columns[pair] / matrix.width) - zoom.x;
      const row = Math.floor(matrix.rows[pair] / matrix.width) - zoom.y;
      if (Math.min(column, row) < 0 || Math.max(column, row) >= span) return;
      const square = Math.floor(row / step) * count + Math.floor(column / step);
      if (!squares.has(square) || value > values[squares.get(square)]) squares.set(square, pair);
    });
    tip.hidden = true;
    draw();
  }

  const zoomOut = () => zoomTo(0, 0, cellCount());

  function label(text, x, y, align, fill = INK) {
    Object.assign(pen, { textAlign: align, textBaseline: "middle", fillStyle: fill });
    pen.fillText(text, x, y);
  }

  function draw() {
    const scale = window.devicePixelRatio || 1;
    Object.assign(canvas, { width: WIDTH * scale, height: HEIGHT * scale });
    pen.scale(scale, scale);
    pen.font = "12px system-ui, sans-serif";
    pen.fillStyle = BLANK;
    pen.fillRect(LEFT, TOP, SIDE, SIDE);
    const count = squareCount(), pitch = SIDE / count, gap = pitch > 12 ? 1 : 0;
    const edge = (index) => Math.round(index * pitch);
    for (const [square, pair] of squares) {
      const column = square % count, row = Math.floor(square / count), share = shade(values[pair]);
      const x = LEFT + edge(column), y = TOP + edge(row);
      pen.fillStyle = colour(share);
      pen.fillRect(x, y, edge(column + 1) - edge(column) - gap, edge(row + 1) - edge(row) - gap);
      if (pitch < 56) continue;
      const light = share > 0.6 !== data.linear;
      label(short(values[pair]), x + pitch / 2, y + pitch / 2, "center", light ? INK : "white");
    }
    drawAxes(count, pitch);
    drawKey();
  }

  function drawAxes(count, pitch) {
    const text = (start, square) => {
      const whole = name((start + square * step) * matrix.width);
      return whole.length > 8 ? "…" + whole.slice(-7) : whole;
    };
    const every = Math.ceil((pen.measureText(text(zoom.x, count - 1)).width + 24) / pitch);
    for (let square = 0; square < count; square += every) {
      const middle = (square + 0.5) * pitch;
      label(text(zoom.x, square), LEFT + middle, TOP + SIDE + 12, "center");
      label(text(zoom.y, square), LEFT - 6, TOP + middle, "right");
    }
    label(axis(1), LEFT + SIDE / 2, TOP + SIDE + 34, "center");
    pen.save();
    pen.rotate(-Math.PI / 2);
    label(axis(0), -TOP - SIDE / 2, 8, "center");
    pen.restore();
  }

  function drawKey() {
    const x = LEFT + SIDE + 20, height = SIDE - 50;
    for (let y = 0; y < height; y++) {
      pen.fillStyle = colour(1 - y / height);
      pen.fillRect(x, TOP + y, 18, 2);
    }
    const ticks = data.linear ? [0, high / 2, high] : [];
    for (let value = low; !data.linear && value <= high; value *= 10) ticks.push(value);
    if (1 - shade(ticks.at(-1)) > 0.04) ticks.push(high);
    for (const value of ticks) label(short(value), x + 24, TOP + height * (1 - shade(value)), "left");
    pen.fillStyle = BLANK;
    pen.fillRect(x, TOP + SIDE - 18, 18, 18);
    label(data.blank, x + 24, TOP + SIDE - 9, "left");
  }

  // The pointer's position in the map, from 0 to 1 on each axis.
  function pointer(event) {
    const box = canvas.getBoundingClientRect(), scale = WIDTH / box.width;
    return {
      x: ((event.clientX - box.left) * scale - LEFT) / SIDE,
      y: ((event.clientY - box.top) * scale - TOP) / SIDE,
    };
  }

  const isInside = ({ x, y }) => Math.min(x, y) >= 0 && Math.max(x, y) < 1;

  function describe({ x, y }) {
    const count = squareCount(), column = Math.floor(x * count), row = Math.floor(y * count);
    const pair = squares.get(row * count + column), covered = step * matrix.width;
    const by = control("by").value;
    const range = (start, square) => {
      const first = (start + square * step) * matrix.width;
      const last = Math.min(first + covered, matrix.size) - 1;
      return first === last ? `${by} ${name(first)}` : `${by}s ${name(first)}–${name(last)}`;
    };
    const area = `${range(zoom.y, row)} → ${range(zoom.x, column)}`;
    if (pair === undefined) return `${area}\n${data.blank}`;
    const amount = Object.entries(matrix.values)
      .map(([unit, all]) => (unit === "seconds" ? short(all[pair]) : `${exact(all[pair])} ${unit}`))
      .join("\n");
    if (matrix.averaged) return `${area}\nthe busiest pair has at least\n${amount}`;
    const ends = `${by} ${name(matrix.rows[pair])} → ${by} ${name(matrix.columns[pair])}`;
    return `${ends}\n${amount}` + (covered > 1 ? `\nthe busiest of ${area}` : "");
  }

  // The square that a drag has marked.
  function marked(to) {
    const span = Math.max(Math.abs(to.x - dragFrom.x), Math.abs(to.y - dragFrom.y));
    const start = (axis) => (to[axis] < dragFrom[axis] ? dragFrom[axis] - span : dragFrom[axis]);
    return { x: start("x"), y: start("y"), span };
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !isInside(pointer(event))) return;
    dragFrom = pointer(event);
    canvas.setPointerCapture(event.pointerId);
  });

  canvas.addEventListener("pointermove", (event) => {
    const at = pointer(event);
    tip.hidden = dragFrom !== null || !isInside(at);
    if (dragFrom) {
      const { x, y, span } = marked(at);
      draw();
      pen.strokeStyle = "#cf4e1e";
      pen.strokeRect(LEFT + x * SIDE, TOP + y * SIDE, span * SIDE, span * SIDE);
    } else if (!tip.hidden) {
      tip.textContent = describe(at);
      const shift = at.x > 0.6 ? -tip.offsetWidth - 14 : 14;
      Object.assign(tip.style, { left: `${event.offsetX + shift}px`, top: `${event.offsetY + 14}px` });
    }
  });

  canvas.addEventListener("pointerup", (event) => {
    if (!dragFrom) return;
    const { x, y, span } = marked(pointer(event)), cells = squareCount() * step;
    dragFrom = null;
    if (span < 0.01) return draw();
    const column = Math.floor(x * cells), row = Math.floor(y * cells);
    const reach = Math.max((x + span) * cells - column, (y + span) * cells - row);
    zoomTo(zoom.x + column, zoom.y + row, Math.ceil(reach));
  });

  canvas.addEventListener("wheel", (event) => {
    const at = pointer(event);
    if (!event.ctrlKey || !isInside(at)) return;
    event.preventDefault();
    const span = event.deltaY < 0 ? Math.floor(zoom.span / 1.3) : Math.ceil(zoom.span * 1.3);
    const shrink = zoom.span - Math.max(span, 2);
    zoomTo(zoom.x + at.x * shrink, zoom.y + at.y * shrink, span);
  }, { passive: false });

  canvas.addEventListener("pointerleave", () => { tip.hidden = true; });
  canvas.addEventListener("pointercancel", () => { dragFrom = null; draw(); });
  canvas.addEventListener("dblclick", zoomOut);
  control("reset").addEventListener("click", zoomOut);

  const whole = data.views[0][1], kinds = Object.keys(whole);
  const choices = {
    kind: kinds,
    scope: data.views.map(([scope]) => scope),
    by: Object.keys(whole[kinds[0]][1]),
    value: Object.keys(data.panels[0].values),
  };
  for (const [key, texts] of Object.entries(choices)) {
    control(key).append(...texts.map((text) => new Option(text)));
    control(key).disabled = texts.length < 2;
    control(key).parentElement.hidden = data.panels.length === 1;
    control(key).addEventListener("change", select);
  }
  control("kind").value = kinds.find((kind) => data.panels[whole[kind][1].rank].rows.length) ?? kinds[0];
  select();
})();
