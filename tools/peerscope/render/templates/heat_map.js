// Draws the matrices of render/sections/heat_maps.py. Where many pairs share a square on the
// screen, the square shows the busiest, so that zooming out never hides a hot pair.
(() => {
  "use strict";
  const root = document.getElementById("heat-map");
  const data = JSON.parse(root.querySelector("script").textContent);
  const canvas = root.querySelector("canvas");
  const tip = root.querySelector(".tip");
  const pen = canvas.getContext("2d");
  const control = (name) => root.querySelector(`[name=${name}]`);

  const WIDTH = 760, HEIGHT = 620, LEFT = 76, TOP = 10, SIDE = 560, SQUARES = 187;
  const BLANK = "#f1f1ee", INK = "#1f2328";
  const VIRIDIS = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
    [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];
  const NOTHING = { width: 1, source: [], destination: [], bytes: [], messages: [] };

  let matrix, values, low, high;
  let zoom; // the visible cells: x, y and span
  let squares, step; // the pair that each square shows, and the cells along a square's side
  let dragFrom = null;

  const byNode = () => control("by").value === "node";
  const cellCount = () => Math.ceil(matrix.size / matrix.width);
  const squareCount = () => Math.ceil(zoom.span / step);
  const exact = (number) => BigInt(number).toLocaleString("en-US");
  const name = (index) => (byNode() ? data.nodes[index] : String(index));

  function short(value) {
    let power = 0;
    for (; value >= 999.5 && power < 6; power++) value /= 1000;
    const prefix = ["", "k", "M", "G", "T", "P", "E"][power];
    return +value.toPrecision(3) + (control("value").value === "bytes" ? ` ${prefix}B` : prefix);
  }

  const shade = (value) => Math.log(Math.max(value, low) / low) / Math.log(high / low);

  function colour(share) {
    const at = Math.min(share, 0.9999) * (VIRIDIS.length - 1), stop = Math.floor(at);
    const mix = VIRIDIS[stop].map((part, i) => part + (VIRIDIS[stop + 1][i] - part) * (at - stop));
    return `rgb(${mix.map(Math.round)})`;
  }

  function select() {
    const view = data.scopes[control("scope").selectedIndex].views[control("kind").value];
    const before = matrix;
    const size = byNode() ? data.nodes.length : data.ranks;
    matrix = data.matrices[view[control("by").value]] ?? { ...NOTHING, size };
    values = matrix[control("value").value].map(Number);
    high = values.reduce((a, b) => Math.max(a, b), 10);
    low = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), high / 10);
    low = 10 ** Math.floor(Math.log10(low));

    let text = view.total + ".";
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
      const column = Math.floor(matrix.destination[pair] / matrix.width) - zoom.x;
      const row = Math.floor(matrix.source[pair] / matrix.width) - zoom.y;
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
      label(short(values[pair]), x + pitch / 2, y + pitch / 2, "center", share > 0.6 ? INK : "white");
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
    label(`to ${control("by").value}`, LEFT + SIDE / 2, TOP + SIDE + 34, "center");
    pen.save();
    pen.rotate(-Math.PI / 2);
    label(`from ${control("by").value}`, -TOP - SIDE / 2, 8, "center");
    pen.restore();
  }

  function drawKey() {
    const x = LEFT + SIDE + 20, height = SIDE - 50;
    for (let y = 0; y < height; y++) {
      pen.fillStyle = colour(1 - y / height);
      pen.fillRect(x, TOP + y, 18, 2);
    }
    for (let value = low; value <= high; value *= 10) {
      label(short(value), x + 24, TOP + height * (1 - shade(value)), "left");
    }
    if (Math.log10(high) % 1 > 0.04 * Math.log10(high / low)) label(short(high), x + 24, TOP, "left");
    pen.fillStyle = BLANK;
    pen.fillRect(x, TOP + SIDE - 18, 18, 18);
    label("no traffic", x + 24, TOP + SIDE - 9, "left");
  }

  // The pointer's place in the map, from 0 to 1 on each axis.
  function place(event) {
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
    if (pair === undefined) return `${area}\nno traffic`;
    const amount = `${exact(matrix.bytes[pair])} bytes\n${exact(matrix.messages[pair])} messages`;
    if (matrix.averaged) return `${area}\nthe busiest pair has at least\n${amount}`;
    const ends = `${by} ${name(matrix.source[pair])} → ${by} ${name(matrix.destination[pair])}`;
    return `${ends}\n${amount}` + (covered > 1 ? `\nthe busiest of ${area}` : "");
  }

  // The square that a drag has marked.
  function marked(to) {
    const span = Math.max(Math.abs(to.x - dragFrom.x), Math.abs(to.y - dragFrom.y));
    const start = (axis) => (to[axis] < dragFrom[axis] ? dragFrom[axis] - span : dragFrom[axis]);
    return { x: start("x"), y: start("y"), span };
  }

  canvas.addEventListener("pointerdown", (event) => {
    if (event.button !== 0 || !isInside(place(event))) return;
    dragFrom = place(event);
    canvas.setPointerCapture(event.pointerId);
  });

  canvas.addEventListener("pointermove", (event) => {
    const at = place(event);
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
    const { x, y, span } = marked(place(event)), cells = squareCount() * step;
    dragFrom = null;
    if (span < 0.01) return draw();
    const column = Math.floor(x * cells), row = Math.floor(y * cells);
    const reach = Math.max((x + span) * cells - column, (y + span) * cells - row);
    zoomTo(zoom.x + column, zoom.y + row, Math.ceil(reach));
  });

  canvas.addEventListener("wheel", (event) => {
    const at = place(event);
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

  const choices = {
    kind: data.kinds,
    scope: data.scopes.map((scope) => scope.label),
    by: data.groupings,
    value: ["bytes", "messages"],
  };
  for (const [key, texts] of Object.entries(choices)) {
    control(key).append(...texts.map((text) => new Option(text)));
    control(key).disabled = texts.length < 2;
    control(key).addEventListener("change", select);
  }
  control("kind").value =
    data.kinds.find((kind) => data.scopes[0].views[kind].rank !== null) ?? data.kinds[0];
  select();
})();
