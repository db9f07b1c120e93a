// Draws what render/charts.py gives: a stack of bars for each interval. Times are in nanoseconds,
// unless the intervals have dates.
(() => {
  "use strict";
  const { FAINT, BLANK, Axis, clamp, label, outline, timeTicks } = peerscope;
  const root = document.currentScript.parentElement;
  const { edges, dates, series, scale, tips } = JSON.parse(root.querySelector("script").textContent);

  const LEFT = 80, RIGHT = 8, TOP = 8, HEIGHT = 110, FLOOR = TOP + HEIGHT;
  const axis = new Axis(0, edges.at(-1), edges.at(-1) / tips.length);
  let cursor = null;

  const intervalAt = (time) => clamp(edges.findLastIndex((edge) => edge <= time), 0, tips.length - 1);

  function columnOf(at) {
    const [left, right] = [edges[at], edges[at + 1]].map((edge) =>
      Math.round(axis.toPixel(clamp(edge, axis.start, axis.end))));
    return [left, right - left];
  }

  function dateTicks(pen) {
    const room = pen.measureText(dates[0]).width + 8, every = Math.ceil(((room + 16) * axis.span) / axis.pixels);
    for (let at = Math.ceil(axis.start / every) * every; axis.holds(axis.toPixel(at) + room); at += every) {
      label(pen, dates[at], axis.toPixel(at) + 4, FLOOR + 9, "left", FAINT);
      pen.fillRect(axis.toPixel(at), FLOOR, 1, 16);
    }
  }

  function draw(pen) {
    scale.forEach((text, n) =>
      label(pen, text, LEFT - 6, FLOOR - (HEIGHT * n) / (scale.length - 1), "right", FAINT));
    pen.fillStyle = BLANK;
    pen.fillRect(LEFT, TOP, axis.pixels, HEIGHT);
    if (dates) dateTicks(pen);
    else timeTicks(pen, axis, FLOOR);
    tips.forEach((_, at) => {
      const [left, width] = columnOf(at);
      let floor = FLOOR;
      for (const { colour, shares } of series) {
        floor -= HEIGHT * shares[at];
        pen.fillStyle = colour;
        pen.fillRect(left, floor, width - (dates && width > 6 ? 2 : 0), HEIGHT * shares[at]);
      }
    });
    if (cursor !== null) outline(pen, columnOf(cursor)[0], TOP, columnOf(cursor)[1], HEIGHT);
  }

  function step(dx, _, far) {
    cursor = clamp((cursor ?? intervalAt(axis.start)) + dx * (far ? 8 : 1), 0, tips.length - 1);
    return { values: [(edges[cursor] + edges[cursor + 1]) / 2], text: () => tips[cursor], y: TOP + HEIGHT / 2 };
  }

  peerscope.viewer(root, {
    axes: [axis], draw, step,
    layout: (width) => (Object.assign(axis, { pixel: LEFT, pixels: width - LEFT - RIGHT }), FLOOR + 20),
    describe: ([x]) => tips[intervalAt(axis.toValue(x))],
    forget: () => { cursor = null; },
  }).refresh();
})();
