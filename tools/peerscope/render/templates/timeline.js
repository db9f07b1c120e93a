// Draws what render/sections/timeline.py gives. Times are in nanoseconds.
(() => {
  "use strict";
  const { INK, FAINT, BLANK, MARK, Axis, clamp, label, outline, timeTicks } = peerscope;
  const root = document.getElementById("timeline");
  const data = JSON.parse(root.querySelector("script").textContent);
  const box = (name) => root.querySelector(`[name=${name}]`);

  const RIGHT = 10, AXIS = 24, SHORTEST_VIEW = 100, MOST_CROSSINGS = 60, IN_TRANSIT = "#f3b0b4";
  const COLOURS = {
    "point-to-point": "#2a788e", wait: "#e69f00", polling: "#f3d58b", collective: "#7b52ab",
    "one-sided": "#3a9a5b", file: "#8c613c", other: "#aab2bb", lifecycle: "#cc79a7",
    peerscope: "#444444",
  };
  const PHASE_COLOURS = ["#cfe3f5", "#d8ecd0", "#f7dfcb", "#e4d9f2", "#f4efc4", "#d0ece9"];
  let phases = 0;
  const colours = data.regions.map(([, kind]) => COLOURS[kind] ?? PHASE_COLOURS[phases++ % PHASE_COLOURS.length]);

  // The critical path runs in a strip of its own under each thread, so that it hides nothing.
  let height = AXIS;
  for (const lane of data.lanes) {
    lane.top = height + (lane.thread === 0 ? 9 : 1);
    lane.height = lane.thread >= 0 && data.lanes.length <= 32 ? 22 : 14;
    lane.middle = lane.top + lane.height / 2;
    height = lane.top + lane.height + (data.path.length && lane.thread >= 0 ? 5 : 0);
  }
  height += 4;
  const left = 14 + 7 * Math.max(...data.lanes.map((lane) => lane.label.length));

  const margin = data.run / 50;
  const home = [Math.max(-margin, data.start), Math.min(data.run + margin, data.end)];
  const axis = new Axis(data.start, data.end, SHORTEST_VIEW, home);
  const duration = (span) => peerscope.duration(span / 1e9);
  let cursor = null; // lane, start, length, text; and bar, if it is on one
  let moment = null; // which Up and Down keep to

  function line(pen, ...points) {
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
  }

  // Left and width of the visible part.
  function stretch(start, length) {
    const from = axis.toPixel(Math.max(start, axis.start));
    return [from, axis.toPixel(Math.min(start + length, axis.end)) - from];
  }

  function drawLane(pen, lane) {
    pen.fillStyle = lane.thread >= 0 ? BLANK : "white";
    pen.fillRect(left, lane.top, axis.pixels, lane.height);
    const faintest = lane.thread >= 0 ? 0.04 : 1;
    for (const [start, length, region, , busy] of lane.bars) {
      const [x, wide] = stretch(start, length);
      if (wide < 0) continue;
      // A bar is as strong as its share of the time, so that many short calls do not look like one
      // long one.
      pen.globalAlpha = Math.max((busy / (length || 1)) * Math.min(wide, 1), faintest);
      pen.fillStyle = colours[region];
      pen.fillRect(x, lane.top, Math.max(wide, 1), lane.height);
      pen.globalAlpha = 1;
      const [name, kind] = data.regions[region];
      if (busy === length && wide > 20 && pen.measureText(name).width + 8 < wide) {
        const ink = ["phase", "polling", "other", "wait"].includes(kind) ? INK : "white";
        label(pen, name, x + 4, lane.middle + 1, "left", ink);
      }
    }
  }

  function drawMessages(pen) {
    pen.strokeStyle = pen.fillStyle = "#1f232890";
    for (const [from, sent, to, received] of data.arrows) {
      if (sent > axis.end || received < axis.start) continue;
      const [x, y] = [axis.toPixel(received), data.lanes[to].middle];
      line(pen, [axis.toPixel(sent), data.lanes[from].middle], [x, y]);
      pen.fillRect(x - 2, y - 2, 4, 4);
    }
  }

  function drawRemarks(pen) {
    const free = data.lanes.map(() => 0);
    pen.strokeStyle = INK;
    pen.font = "10px system-ui, sans-serif";
    for (const [at, time, text] of data.remarks) {
      const [lane, x] = [data.lanes[at], axis.toPixel(time)];
      line(pen, [x, lane.top - 7], [x, lane.top + lane.height]);
      if (x < free[at] || !axis.holds(x) || lane.thread !== 0) continue;
      const shown = text.length > 40 ? `${text.slice(0, 39)}…` : text;
      const wide = pen.measureText(shown).width;
      label(pen, shown, axis.holds(x + 3 + wide) ? x + 3 : x - 3 - wide, lane.top - 4);
      free[at] = x + wide + 8;
    }
  }

  function drawPath(pen) {
    const parts = data.path.filter(([, start, end], n) =>
      (data.path[n - 1]?.[2] ?? start) <= axis.end && end >= axis.start);
    const under = (at) => data.lanes[at].top + data.lanes[at].height + 1;
    // Whole pixels, since slivers of many short parts would fade to nothing.
    const strip = (at, from, to, colour) => {
      const [x, wide] = stretch(from, to - from);
      pen.fillStyle = colour;
      if (wide > 0) pen.fillRect(Math.floor(x), under(at), Math.ceil(x + wide) - Math.floor(x), 3);
    };
    const first = data.path.indexOf(parts[0]);
    parts.forEach(([at, start], n) => strip(at, data.path[first + n - 1]?.[2] ?? start, start, IN_TRANSIT));
    pen.strokeStyle = MARK;
    parts.forEach(([at, start, end], n) => {
      const next = parts[n + 1], x = axis.toPixel(end);
      strip(at, start, end, MARK);
      if (next && parts.length <= MOST_CROSSINGS) line(pen, [x, under(at) + 1.5], [x, under(next[0]) + 1.5]);
    });
  }

  function draw(pen) {
    for (const { label: text, thread, middle } of data.lanes) {
      label(pen, text, thread === 0 ? 0 : 12, middle + 1, "left", thread === 0 ? INK : FAINT);
    }
    pen.rect(left - 1, 0, axis.pixels + RIGHT, height);
    pen.clip();
    timeTicks(pen, axis, AXIS - 16);
    if (box("path")?.checked) drawPath(pen); // first, so that it crosses behind the lanes
    for (const lane of data.lanes) drawLane(pen, lane);
    if (box("messages").checked) drawMessages(pen);
    drawRemarks(pen);
    if (!cursor) return;
    const [x, wide] = stretch(cursor.start, cursor.length), lane = data.lanes[cursor.lane];
    outline(pen, x - 1, lane.top - 1, wide + 2, lane.height + 2);
  }

  // The tables count from each rank's own end of MPI_Init, and so cannot order the ranks' calls.
  function when({ rank }, time) {
    const [onAxis, own] = [0, data.zeros[rank]].map((zero) => `${((time - zero) / 1e9).toFixed(6)} s`);
    return `rank ${rank} at ${onAxis}${own === onAxis ? "" : `\n(${own} in the tables)`}`;
  }

  const isOwnWork = (region) => data.regions[region][1] === "peerscope";

  // As in the tables, peerscope's own work inside a call is not part of its length.
  function aboutBar(lane, bar) {
    const [start, length, region, calls, busy] = bar;
    const isInside = (one) => one !== bar && isOwnWork(one[2]) && one[0] >= start && one[0] + one[1] <= start + length;
    const own = lane.bars.filter(isInside).reduce((sum, one) => sum + one[4], 0);
    const others = calls > 1 ? ` and ${(calls - 1).toLocaleString("en-US")} more` : "";
    const aside = own ? `\nand ${duration(own)} of peerscope's own work` : "";
    return `${data.regions[region][0]}${others}: ${duration(busy - own)}${aside}\n${when(lane, start)}`;
  }

  function describe([x, y]) {
    const at = data.lanes.findIndex((lane) => y < lane.top + lane.height), lane = data.lanes[at];
    if (!lane || y < AXIS) return "";
    const [early, now, late] = [x - 2, x, x + 2].map((pixel) => axis.toValue(pixel));
    const remarks = data.remarks.filter(([on, time]) => on === at && early <= time && time <= late);
    if (remarks.length) return remarks.slice(0, 5).map(([, time, text]) => `${text}\n${when(lane, time)}`).join("\n");
    const within = (from, to) => lane.bars.findLast(([start, length]) => start <= to && start + length >= from);
    const bar = within(now, now) ?? within(early, late);
    if (bar) return aboutBar(lane, bar);
    return lane.thread >= 0 ? `outside MPI\n${when(lane, now)}` : "";
  }

  // What the keyboard stops at in a lane: its bars and remarks, in order of time.
  function stopsOf(at) {
    const lane = data.lanes[at];
    lane.stops ??= [
      ...lane.bars.map((bar) => ({ lane: at, start: bar[0], length: bar[1], text: () => aboutBar(lane, bar) })),
      ...data.remarks.filter(([on]) => on === at).map(([, start, text]) =>
        ({ lane: at, start, length: 0, text: () => `${text}\n${when(lane, start)}` })),
    ].sort((a, b) => a.start - b.start);
    return lane.stops.length ? lane.stops : [{ lane: at, start: 0, length: 0, text: () => lane.label }];
  }

  // The innermost call that a lane is in at a time, or else its next stop.
  function stopAt(lane, time) {
    const stops = stopsOf(lane);
    return stops.findLast((one) => one.start <= time && time < one.start + one.length)
      ?? stops.find((one) => one.start >= time) ?? stops.at(-1);
  }

  function step(dx, dy, far) {
    if (dy && cursor) {
      moment ??= cursor.start;
      cursor = stopAt(clamp(cursor.lane + dy, 0, data.lanes.length - 1), moment);
    } else if (dx || !cursor) {
      moment = null;
      const stops = stopsOf(cursor?.lane ?? 0);
      const time = (cursor?.start ?? Math.max(axis.start, 0)) + (far ? (dx * axis.span) / 10 : 0);
      const later = stops.findIndex((one) => one.start >= time);
      let next = later < 0 ? stops.length : later;
      if (stops.includes(cursor) && (!far || stops[next] === cursor)) next = stops.indexOf(cursor) + dx;
      else if (!far && (dx < 0 || stops[next]?.start === time)) next += dx; // from a table's call
      cursor = stops[clamp(next, 0, stops.length - 1)];
    }
    const { start, length, text, lane } = cursor;
    const middle = clamp(clamp(start + length / 2, axis.start, axis.end), start, start + length);
    return { values: [middle], text, y: data.lanes[lane].middle };
  }

  // Where the call of a table's cell is, if the timeline has it. See blocks.OnTimeline.
  function find({ rank, name, start, length, thread }) {
    if (start !== null) {
      const at = data.lanes.findIndex((lane) => lane.rank === rank && lane.thread === thread);
      const time = start + data.zeros[rank];
      if (at < 0 || time > data.end) return null;
      const text = () => `${name}${length ? `: ${duration(length)}` : ""}\n${when(data.lanes[at], time)}`;
      return { lane: at, start: time, length, text };
    }
    // Clocks are corrected for drift, so the length may differ a little.
    let best = null, error = length ? 2 + length / 500 : 0;
    data.lanes.forEach((lane, at) => {
      for (const bar of lane.rank === rank && data.whole ? lane.bars : []) {
        const longest = bar[5] ?? bar[1], miss = length ? Math.abs(longest - length) : -longest;
        if (data.regions[bar[2]][0] !== name || miss >= error) continue;
        [best, error] = [{ lane: at, start: bar[0], length: bar[1], text: () => aboutBar(lane, bar) }, miss];
      }
    });
    return best;
  }

  function linkCells() {
    const links = [];
    addEventListener("popstate", ({ state }) => links[state?.link]?.focus());
    for (const cell of document.querySelectorAll("[data-call]")) {
      const meant = JSON.parse(cell.dataset.call), call = find(meant);
      if (!call) continue;
      const which = meant.start === null && !meant.length ? `rank ${meant.rank}'s longest ${meant.name}` : "it";
      const link = Object.assign(document.createElement("a"), { href: "#timeline", title: `Show ${which} on the timeline` });
      link.append(cell.firstChild);
      cell.prepend(link);
      const number = links.push(link) - 1;
      link.onclick = (event) => {
        // Following the link would take the focus away again. Back still returns to the table.
        event.preventDefault();
        history.replaceState({ link: number }, "");
        history.pushState(null, "", link.href);
        root.closest("section").scrollIntoView();
        const around = call.length || data.run / 100;
        axis.show(call.start - around, call.start + call.length + around);
        root.querySelector("canvas").focus({ preventScroll: true });
        [cursor, moment] = [call, null];
        view.step();
      };
    }
  }

  const view = peerscope.viewer(root, {
    axes: [axis], draw, describe, step,
    layout: (width) => (Object.assign(axis, { pixel: left, pixels: width - left - RIGHT }), height),
    forget: () => { cursor = moment = null; },
  });
  root.querySelector(".controls").onchange = view.refresh;
  addEventListener("DOMContentLoaded", linkCells);

  const used = new Set(data.regions.map(([, kind]) => kind));
  const legend = Object.entries(COLOURS).filter(([kind]) => used.has(kind));
  if (data.path.length) legend.push(["critical path, under its rank", MARK], ["the path in transit to that rank", IN_TRANSIT]);
  for (const [kind, colour] of [["outside MPI", BLANK], ...legend]) {
    const entry = Object.assign(document.createElement("li"), { textContent: kind });
    entry.style.borderColor = colour;
    root.querySelector(".legend").append(entry);
  }
  box("messages").checked = data.arrows.length <= 500;
  view.refresh();
})();
