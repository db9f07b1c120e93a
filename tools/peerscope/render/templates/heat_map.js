// Draws the panels of render/heat_maps/page.py. Where many pairs share a square on the
// screen, the square shows the busiest, so that zooming out never hides a hot pair.
(() => {
  "use strict";
  const { INK, BLANK, MARK, Axis, clamp, duration, label, outline, roundStep, size } = peerscope;
  const root = document.currentScript.parentElement;
  const data = JSON.parse(root.querySelector("script").textContent);
  const control = (name) => root.querySelector(`[name=${name}]`);

  const TOP = 8, BOTTOM = 40, KEY = 84, LONGEST_SIDE = 560, LEAST_PITCH = 3, LONGEST_NAME = 8;
  const VIRIDIS = [[68, 1, 84], [71, 45, 123], [59, 82, 139], [44, 114, 142], [33, 145, 140],
    [40, 174, 128], [94, 201, 98], [173, 220, 48], [253, 231, 37]];
  const HEAT = [[255, 255, 204], [254, 217, 118], [253, 141, 60], [227, 26, 28], [128, 0, 38]];
  const PALETTE = data.linear ? HEAT : VIRIDIS;
  const OF_WAITS = "seconds" in data.panels[0].values;
  const [VERB, MOST] = OF_WAITS ? ["waits for", "longest wait"] : ["→", "busiest pair"];

  // They count ranks or nodes, and not the cells of one panel, so the zoom outlasts the panel.
  const axes = [];
  let matrix, caption, values, low, high, busiest;
  let cell; // the ranks along a square's side
  let squares; // the pair that each visible square shows
  let cursor = null; // column and row

  const by = () => control("by").value;
  const unit = () => control("value").value;
  const name = (index) => (by() === "node" ? data.nodes[index] : String(index));
  const squareOf = (index) => Math.floor(index / cell);
  const keyOf = (column, row) => squareOf(row) * matrix.size + squareOf(column);
  const ends = (pair) =>
    `${by()} ${name(matrix.rows[pair])} ${VERB} ${by()} ${name(matrix.columns[pair])}`;

  const counted = (count, nouns) =>
    `${BigInt(count).toLocaleString("en-US")} ${count === 1 ? nouns.slice(0, -1) : nouns}`;

  function short(value) {
    if (OF_WAITS) return duration(value);
    let power = 0;
    for (; value >= 999.5 && power < 6; power++) value /= 1000;
    const prefix = ["", ..."kMGTPE"][power];
    return +value.toPrecision(3) + (unit() === "bytes" ? ` ${prefix}B` : prefix);
  }

  const shade = (value) =>
    data.linear ? value / high : Math.log(Math.max(value, low) / low) / Math.log(high / low);

  function colour(share) {
    const at = Math.min(share, 0.9999) * (PALETTE.length - 1), stop = Math.floor(at);
    const mix = PALETTE[stop].map((part, i) => part + (PALETTE[stop + 1][i] - part) * (at - stop));
    return `rgb(${mix.map(Math.round)})`;
  }

  function select() {
    const [text, panels] = data.views[control("scope").selectedIndex][1][control("kind").value];
    matrix = data.panels[panels[by()]];
    values = matrix.values[unit()].map(Number);
    const most = values.reduce((a, b) => Math.max(a, b), 0);
    high = Math.max(most, data.linear ? 1e-9 : 10);
    low = values.reduce((a, b) => (b > 0 ? Math.min(a, b) : a), high / 10);
    low = 10 ** Math.floor(Math.log10(low));
    const standsOut = values.length === 1 || values.some((value) => value < most);
    busiest = most > 0 && standsOut && !matrix.averaged ? values.indexOf(most) : null;
    caption = busiest === null ? text : `${text} ${aboutBusiest(most)}`;
    if (axes[0]?.most !== matrix.size) [axes[0], axes[1]] = [0, 1].map(() => new Axis(0, matrix.size, 2));
  }

  function aboutBusiest(most) {
    const amount = { seconds: duration, bytes: size, messages: counted }[unit()](most, unit());
    const tied = values.lastIndexOf(most) === busiest ? "" : " Others equal it.";
    return `Ringed, the ${MOST}: ${ends(busiest)}, ${amount}.${tied}`;
  }

  function layout(width) {
    const longest = by() === "node" ? data.nodes.reduce((a, b) => Math.max(a, b.length), 0) : name(matrix.size).length;
    const left = 28 + 8 * Math.min(longest, LONGEST_NAME);
    const side = Math.min(width - left - KEY, LONGEST_SIDE, 240 + 40 * matrix.size);
    Object.assign(axes[0], { pixel: left, pixels: side });
    Object.assign(axes[1], { pixel: TOP, pixels: side });
    const fitting = (axes[0].span * LEAST_PITCH) / side / matrix.width;
    cell = Math.ceil(fitting) * matrix.width;

    const [across, down] = axes.map((axis) => [squareOf(axis.start) * cell, Math.ceil(axis.end / cell) * cell]);
    squares = new Map();
    values.forEach((value, pair) => {
      const column = matrix.columns[pair], row = matrix.rows[pair];
      if (column < across[0] || column >= across[1] || row < down[0] || row >= down[1]) return;
      const key = keyOf(column, row);
      if (!squares.has(key) || value > values[squares.get(key)]) squares.set(key, pair);
    });
    const shows = matrix.averaged ? "is a lower bound on" : "shows";
    const binning = ` Each square ${shows} the ${MOST} of ${cell} × ${cell} ${by()}s.`;
    const finest = cell === matrix.width ? ` This page has no finer level; ${data.rest} has every pair.` : "";
    root.querySelector(".total").textContent = caption + (cell > 1 && values.length ? binning + finest : "");
    return TOP + side + BOTTOM;
  }

  // Left, top, width and height of the square that holds a pair.
  function boxOf(column, row) {
    const [[left, right], [top, bottom]] = [column, row].map((index, n) =>
      [0, 1].map((edge) => Math.round(axes[n].toPixel(Math.min((squareOf(index) + edge) * cell, matrix.size)))));
    return [left, top, right - left, bottom - top];
  }

  function draw(pen) {
    const [{ pixel: left, pixels: side, span }] = axes, pitch = (side * cell) / span;
    pen.save();
    pen.rect(left, TOP, side, side);
    pen.fillStyle = BLANK;
    pen.fill();
    pen.clip();
    for (const pair of squares.values()) {
      const [x, y, width, height] = boxOf(matrix.columns[pair], matrix.rows[pair]);
      const share = shade(values[pair]), gap = pitch > 12 ? 1 : 0;
      pen.fillStyle = colour(share);
      pen.fillRect(x, y, Math.max(width - gap, 1), Math.max(height - gap, 1));
      if (pitch < 40) continue;
      const ink = share > 0.6 !== data.linear ? INK : "white";
      const text = (unit() === "bytes" ? size : short)(values[pair]);
      const lines = pitch < 68 ? text.split(" ") : [text];
      lines.forEach((line, n) =>
        label(pen, line, x + width / 2, y + height / 2 + 13 * n - 6 * (lines.length - 1), "center", ink));
    }
    if (cursor) outline(pen, ...boxOf(...cursor));
    pen.restore();
    drawAxes(pen);
    if (!values.length) return label(pen, data.blank, left + side / 2, TOP + side / 2, "center");
    drawKey(pen, left + side + 12, side);
    if (busiest !== null) drawRing(pen, boxOf(matrix.columns[busiest], matrix.rows[busiest]));
  }

  function drawRing(pen, [x, y, width, height]) {
    const centre = [x + width / 2, y + height / 2];
    if (!axes.every((axis, n) => axis.holds(Math.floor(centre[n])))) return;
    pen.beginPath();
    pen.arc(...centre, clamp(0.6 * width, 8, 36), 0, 2 * Math.PI);
    for (const [strokeStyle, lineWidth] of [["white", 4], [OF_WAITS ? INK : MARK, 2]]) {
      Object.assign(pen, { strokeStyle, lineWidth }).stroke();
    }
  }

  // A label stands at the middle of its own rank, which need not be that of a square.
  function drawAxes(pen) {
    const [across, down] = axes;
    const text = (index) =>
      name(index).length > LONGEST_NAME ? `…${name(index).slice(1 - LONGEST_NAME)}` : name(index);
    const rooms = [pen.measureText(text(Math.ceil(across.end - 1e-6) - 1)).width + 14, 24];
    axes.forEach((axis, n) => {
      const every = roundStep(Math.max((axis.span * rooms[n]) / axis.pixels, 1));
      for (let index = Math.floor(axis.start / every) * every; index < matrix.size; index += every) {
        const at = axis.toPixel(index + 0.5);
        if (index > axis.end) break;
        if (!axis.holds(at)) continue;
        if (n === 0) label(pen, text(index), at, TOP + down.pixels + 12, "center");
        else label(pen, text(index), across.pixel - 6, at, "right");
      }
    });
    const title = (n) => data.axes[n].replace("rank", by());
    label(pen, title(1), across.pixel + across.pixels / 2, TOP + down.pixels + 31, "center");
    pen.rotate(-Math.PI / 2);
    label(pen, title(0), -TOP - down.pixels / 2, 8, "center");
    pen.rotate(Math.PI / 2);
  }

  function drawKey(pen, x, side) {
    const height = side - 36;
    for (let y = 0; y < height; y++) {
      pen.fillStyle = colour(1 - y / height);
      pen.fillRect(x, TOP + y, 12, 2);
    }
    const ticks = data.linear ? [0, high / 2] : [];
    for (let value = low; !data.linear && value < high; value *= 10) ticks.push(value);
    let free = -Infinity;
    for (const value of [high, ...ticks.reverse()]) {
      const y = TOP + height * (1 - shade(value));
      if (y < free) continue;
      label(pen, short(value), x + 17, y);
      free = y + 15;
    }
    pen.fillStyle = BLANK;
    pen.fillRect(x, TOP + side - 14, 12, 14);
    label(pen, "none", x + 17, TOP + side - 7);
  }

  function about(column, row) {
    const range = (index) => {
      const first = squareOf(index) * cell, last = Math.min(first + cell, matrix.size) - 1;
      return first === last ? `${by()} ${name(first)}` : `${by()}s ${name(first)}–${name(last)}`;
    };
    const area = `${range(row)} → ${range(column)}`, pair = squares.get(keyOf(column, row));
    if (pair === undefined) return `${area}\n${data.blank}`;
    const amount = Object.entries(matrix.values)
      .map(([one, all]) => (OF_WAITS ? duration(all[pair]) : counted(all[pair], one)))
      .join("\n");
    if (matrix.averaged) return `${area}\nthe ${MOST} has at least\n${amount}`;
    return `${ends(pair)}\n${amount}` + (cell > 1 ? `\nthe ${MOST} of ${area}` : "");
  }

  function step(dx, dy, far) {
    const first = busiest === null ? [] : [matrix.columns[busiest], matrix.rows[busiest]];
    const isSeen = axes.every((axis, n) => axis.start <= first[n] && first[n] < axis.end);
    const stride = cell * (far ? Math.ceil(axes[0].span / cell / 10) : 1);
    cursor ??= isSeen ? first : axes.map((axis) => Math.floor(axis.start + axis.span / 2));
    cursor = [dx, dy].map((way, n) => clamp(cursor[n] + way * stride, 0, matrix.size - 1));
    return { values: cursor.map((index) => index + 0.5), text: () => about(...cursor) };
  }

  const whole = data.views[0][1], kinds = Object.keys(whole);
  const choices = {
    kind: kinds,
    scope: data.views.map(([scope]) => scope),
    by: Object.keys(whole[kinds[0]][1]),
    value: Object.keys(data.panels[0].values),
  };
  for (const [key, texts] of Object.entries(choices)) {
    control(key).append(...texts.map((text) => new Option(text)));
    control(key).parentElement.hidden = texts.length < 2;
    control(key).addEventListener("change", () => { select(); view.refresh(); });
  }
  control("kind").value = kinds.find((kind) => data.panels[whole[kind][1].rank].rows.length) ?? kinds[0];
  select();
  const view = peerscope.viewer(root, {
    axes, layout, draw, step,
    describe: (point) => about(...axes.map((axis, n) => axis.toValue(point[n]))),
    forget: () => { cursor = null; },
    snap: (from, to) => [squareOf(from) * cell, (squareOf(to) + 1) * cell],
  });
  view.refresh();
})();
