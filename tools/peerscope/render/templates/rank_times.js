// Draws what render/sections/rank_times.py gives: a column for each rank, node by node. Where many
// share a column, it shows the one that computes longest, since the others wait for that one.
(() => {
  "use strict";
  const { FAINT, Axis, clamp, duration, label, outline, roundStep } = peerscope;
  const root = document.getElementById("rank-times");
  const data = JSON.parse(root.querySelector("script").textContent);

  const LEFT = 62, RIGHT = 8, TOP = 8, HEIGHT = 200, FLOOR = TOP + HEIGHT;
  const LEAST_PITCH = 4;
  const count = data.parts[0].seconds.length, computing = data.parts[0].seconds;
  const axis = new Axis(0, count, 2);
  let per; // entries in a column
  let cursor = null;

  const rankOf = (at) => data.ranks?.[at] ?? at;
  const nodeOf = (at) => data.nodes.findLast(([, first]) => first <= at)[0];
  const yOf = (seconds) => FLOOR - (HEIGHT * seconds) / data.seconds;

  function columnOf(at) {
    const first = Math.floor(at / per) * per, stop = Math.min(first + per, count);
    let [shown, least] = [first, first];
    for (let one = first; one < stop; one++) {
      if (computing[one] > computing[shown]) shown = one;
      if (computing[one] < computing[least]) least = one;
    }
    const [left, right] = [first, stop].map((edge) => Math.round(axis.toPixel(edge)));
    return { first, stop, shown, least, left, width: right - left };
  }

  function layout(width) {
    Object.assign(axis, { pixel: LEFT, pixels: width - LEFT - RIGHT });
    per = Math.ceil((axis.span * LEAST_PITCH) / axis.pixels);
    const ranks = (per * data.stride).toLocaleString("en-US");
    root.querySelector(".total").textContent = per * data.stride === 1 ? "" :
      `Each column shows the rank that computes longest of ${ranks}` +
      (data.stride === 1 ? ", and its white mark the one that computes least." : ".");
    return FLOOR + 44;
  }

  function drawColumns(pen) {
    for (let at = Math.floor(axis.start / per) * per; at < Math.min(axis.end, count); at += per) {
      const { shown, least, left, width } = columnOf(at), gap = width > 30 ? 4 : width > 7 ? 1 : 0;
      let below = 0;
      for (const { seconds, colour, ink } of data.parts) {
        const [top, bottom] = [yOf(below + seconds[shown]), yOf(below)];
        below += seconds[shown];
        pen.fillStyle = colour;
        pen.fillRect(left + gap / 2, top, width - gap, bottom - top);
        if (width < 62 || bottom - top < 16) continue;
        label(pen, duration(seconds[shown]), left + width / 2, (top + bottom) / 2 + 1, "center", ink);
      }
      pen.fillStyle = "white";
      if (per > 1 && data.stride === 1) pen.fillRect(left, yOf(computing[least]) - 1, width, 2);
    }
  }

  function drawRanks(pen) {
    const room = pen.measureText(String(rankOf(count - 1))).width + 16;
    const every = roundStep(Math.max((axis.span * room) / axis.pixels, 1));
    // If the nodes' order is not the ranks', a few numbers would not tell those between them.
    if (data.ranks && every > 1) return;
    label(pen, "rank", LEFT - 16, FLOOR + 12, "right", FAINT);
    for (let at = Math.floor(axis.start / every) * every; at < Math.min(axis.end, count); at += every) {
      const x = axis.toPixel(at + 0.5), half = pen.measureText(String(rankOf(at))).width / 2;
      if (axis.holds(x) && axis.holds(x + half - RIGHT)) label(pen, String(rankOf(at)), x, FLOOR + 12, "center");
    }
  }

  // A node gets a bracket if it is wide enough, and its name if the last one has left room.
  function drawNodes(pen) {
    let free = LEFT;
    data.nodes.forEach(([name, first], n) => {
      const edges = [first, data.nodes[n + 1]?.[1] ?? count];
      const [left, right] = edges.map((edge) => axis.toPixel(clamp(edge, axis.start, axis.end)));
      if (right <= left) return;
      pen.fillStyle = FAINT;
      if (right - left > 8) pen.fillRect(left + 2, FLOOR + 23, right - left - 4, 2);
      const text = name.length > 24 ? `…${name.slice(-23)}` : name, wide = pen.measureText(text).width;
      const x = (left + right - wide) / 2;
      if (x < free || !axis.holds(x + wide - RIGHT)) return;
      if (right - left <= 8) pen.fillRect((left + right) / 2, FLOOR + 22, 1, 6);
      label(pen, text, x, FLOOR + 35);
      free = x + wide + (wide < right - left ? 0 : 24);
    });
  }

  function draw(pen) {
    for (const share of [0, 0.5, 1]) {
      label(pen, duration(share * data.seconds), LEFT - 6, FLOOR - share * HEIGHT - 4 * !share, "right", FAINT);
    }
    label(pen, "node", LEFT - 16, FLOOR + 35, "right", FAINT);
    drawRanks(pen);
    drawNodes(pen);
    pen.rect(LEFT, 0, axis.pixels, FLOOR + 2);
    pen.clip();
    drawColumns(pen);
    if (cursor !== null) outline(pen, columnOf(cursor).left, TOP, columnOf(cursor).width, HEIGHT);
  }

  function about(at) {
    const { first, stop, shown, least } = columnOf(at);
    const lines = [`rank ${rankOf(shown)} on ${nodeOf(shown)}`];
    for (const { name, seconds } of data.parts) lines.push(`${name}: ${duration(seconds[shown])}`);
    if (stop - first > 1 && data.stride === 1) {
      lines.push(`It computes longest of ${stop - first} ranks, and rank ${rankOf(least)} least, for ${duration(computing[least])}.`);
    }
    return lines.join("\n");
  }

  function step(dx, _, far) {
    if (cursor === null) {
      cursor = Math.floor(axis.start);
      for (let at = cursor; at < Math.min(axis.end, count); at++) if (computing[at] > computing[cursor]) cursor = at;
    }
    cursor = clamp(cursor + dx * per * (far ? Math.ceil(axis.span / per / 10) : 1), 0, count - 1);
    cursor = columnOf(cursor).shown;
    return { values: [cursor + 0.5], text: () => about(cursor), y: TOP + HEIGHT / 2 };
  }

  peerscope.viewer(root, {
    axes: [axis], layout, draw, step,
    describe: ([x]) => about(axis.toValue(x)),
    forget: () => { cursor = null; },
    snap: (from, to) => [Math.floor(from), Math.ceil(to)],
  }).refresh();
})();
