(() => {
  "use strict";
  const root = document.getElementById("timeline");
  const data = JSON.parse(root.querySelector("script").textContent);
  const [canvas, tip] = [root.querySelector("canvas"), root.querySelector(".tip")];
  const box = (name) => root.querySelector(`[name=${name}]`);
  const pen = canvas.getContext("2d");

  const LEFT = 110, RIGHT = 10, AXIS = 24, SHORTEST_VIEW = 100;
  const INK = "#1f2328", FAINT = "#59636e", OUTSIDE = "#f1f1ee", PATH = "#d1242f";
  const COLOURS = {
    "point-to-point": "#2a788e", wait: "#e69f00", polling: "#f3d58b", collective: "#7b52ab",
    "one-sided": "#3a9a5b", file: "#8c613c", other: "#aab2bb", lifecycle: "#cc79a7",
    peerscope: "#444444",
  };
  const PHASE_COLOURS = ["#cfe3f5", "#d8ecd0", "#f7dfcb", "#e4d9f2", "#f4efc4", "#d0ece9"];
  const colours = data.regions.map(([, kind], at) => {
    const phases = data.regions.slice(0, at).filter((region) => region[1] === "phase").length;
    return COLOURS[kind] ?? PHASE_COLOURS[phases % PHASE_COLOURS.length];
  });

  let height = AXIS;
  for (const lane of data.lanes) {
    lane.top = height + (lane.thread === 0 ? 9 : 1);
    lane.height = lane.thread >= 0 && data.lanes.length <= 32 ? 22 : 14;
    lane.middle = lane.top + lane.height / 2;
    height = lane.top + lane.height;
  }
  height += 4;

  let view = [0, data.end], dragFrom = null;
  const width = () => canvas.clientWidth - LEFT - RIGHT;
  const xOf = (time) => LEFT + ((time - view[0]) / (view[1] - view[0])) * width();
  const timeOf = (x) => view[0] + ((x - LEFT) / width()) * (view[1] - view[0]);
  const unitOf = (span) =>
    [[1e9, "s"], [1e6, "ms"], [1e3, "µs"]].find(([size]) => span >= size) ?? [1, "ns"];
  const duration = (span) => `${+(span / unitOf(span)[0]).toPrecision(3)} ${unitOf(span)[1]}`;

  function line(points) {
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(x, y);
    pen.stroke();
  }

  function drawAxis() {
    const rough = (view[1] - view[0]) / Math.max(width() / 110, 2);
    const power = 10 ** Math.floor(Math.log10(rough));
    const step = [1, 2, 5, 10].find((factor) => factor * power >= rough) * power;
    const [size, unit] = unitOf(view[1]);
    const digits = Math.max(0, Math.ceil(Math.log10(size / step) - 1e-9));
    pen.fillStyle = pen.strokeStyle = FAINT;
    for (let time = Math.ceil(view[0] / step) * step; time <= view[1]; time += step) {
      line([[xOf(time), AXIS - 16], [xOf(time), AXIS]]);
      pen.fillText(`${(time / size).toFixed(digits)} ${unit}`, xOf(time) + 4, AXIS - 10);
    }
  }

  function drawLane(lane) {
    pen.fillStyle = lane.thread >= 0 ? OUTSIDE : "white";
    pen.fillRect(LEFT, lane.top, width(), lane.height);
    const faintest = lane.thread >= 0 ? 0.04 : 1;
    for (const [start, length, region, , busy] of lane.bars) {
      if (start > view[1] || start + length < view[0]) continue;
      const left = Math.max(xOf(start), LEFT);
      const wide = Math.min(xOf(start + length), LEFT + width()) - left;
      // A bar is as strong as its share of the time, so that many short calls do not look like one
      // long one.
      pen.globalAlpha = Math.max((busy / (length || 1)) * Math.min(wide, 1), faintest);
      pen.fillStyle = colours[region];
      pen.fillRect(left, lane.top, Math.max(wide, 1), lane.height);
      pen.globalAlpha = 1;
      const [name, kind] = data.regions[region];
      if (busy === length && wide > 20 && pen.measureText(name).width + 8 < wide) {
        pen.fillStyle = ["phase", "polling", "other", "wait"].includes(kind) ? INK : "white";
        pen.fillText(name, left + 4, lane.middle + 1);
      }
    }
  }

  function drawRemarks() {
    const free = data.lanes.map(() => 0);
    pen.fillStyle = pen.strokeStyle = INK;
    pen.font = "10px system-ui, sans-serif";
    for (const [at, time, text] of data.remarks) {
      const [lane, x] = [data.lanes[at], xOf(time)];
      line([[x, lane.top - 7], [x, lane.top + lane.height]]);
      if (x < Math.max(free[at], LEFT) || lane.thread !== 0) continue;
      const label = text.length > 40 ? `${text.slice(0, 39)}…` : text;
      const wide = pen.measureText(label).width;
      pen.fillText(label, x + 3 + wide > LEFT + width() ? x - 3 - wide : x + 3, lane.top - 4);
      free[at] = x + wide + 8;
    }
  }

  function draw() {
    canvas.style.height = `${height}px`;
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = height * devicePixelRatio;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    pen.textBaseline = "middle";
    for (const lane of data.lanes) {
      pen.fillStyle = lane.thread === 0 ? INK : FAINT;
      pen.fillText(lane.label, lane.thread === 0 ? 0 : 12, lane.middle + 1);
    }
    pen.beginPath();
    pen.rect(LEFT - 1, 0, width() + RIGHT, height);
    pen.clip();
    drawAxis();
    data.lanes.forEach(drawLane);
    const point = (at, time) => [xOf(time), data.lanes[at].middle];
    pen.strokeStyle = pen.fillStyle = "#1f232890";
    for (const [from, sent, to, received] of box("messages").checked ? data.arrows : []) {
      if (sent > view[1] || received < view[0]) continue;
      const [x, y] = point(to, received);
      line([point(from, sent), [x, y]]);
      pen.fillRect(x - 2, y - 2, 4, 4);
    }
    drawRemarks();
    if (!box("path")?.checked) return;
    pen.strokeStyle = PATH;
    pen.lineWidth = 2;
    const low = (at, time) => [xOf(time), data.lanes[at].top + data.lanes[at].height - 2];
    line(data.path.flatMap(([at, start, end]) => [low(at, start), low(at, end)]));
  }

  function show(start, end) {
    const span = Math.min(Math.max(end - start, SHORTEST_VIEW), data.end);
    const from = Math.min(Math.max(start, 0), data.end - span);
    view = [from, from + span];
    draw();
  }

  function describe(x, y) {
    const at = data.lanes.findIndex((lane) => y < lane.top + lane.height);
    if (at < 0 || x < LEFT || y < AXIS) return [];
    const [early, late] = [timeOf(x - 2), timeOf(x + 2)];
    const when = (time) => `rank ${data.lanes[at].rank} at ${(time / 1e9).toFixed(6)} s`;
    const remarks = data.remarks.filter(([on, time]) => on === at && early <= time && time <= late);
    if (remarks.length) return remarks.slice(0, 5).map(([, time, text]) => `${text}\n${when(time)}`);
    const within = (from, to) =>
      data.lanes[at].bars.findLast(([start, length]) => start <= to && start + length >= from);
    const bar = within(timeOf(x), timeOf(x)) ?? within(early, late);
    if (!bar) return [];
    const [start, , region, calls, busy] = bar;
    const others = calls > 1 ? ` and ${(calls - 1).toLocaleString("en")} more` : "";
    return [`${data.regions[region][0]}${others}: ${duration(busy)}`, when(start)];
  }

  canvas.onpointerdown = (event) => {
    dragFrom = event.offsetX;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = ({ offsetX: x, offsetY: y }) => {
    tip.textContent = dragFrom === null ? describe(x, y).join("\n") : "";
    tip.hidden = !tip.textContent;
    tip.style.left = `${Math.max(Math.min(x + 12, canvas.clientWidth - 280), 0)}px`;
    tip.style.top = `${y + 14}px`;
    if (dragFrom === null) return;
    draw();
    pen.fillStyle = "#2a788e30";
    pen.fillRect(dragFrom, AXIS, x - dragFrom, height);
  };
  canvas.onpointerup = ({ offsetX: x }) => {
    const [from, to] = [Math.min(x, dragFrom ?? x), Math.max(x, dragFrom ?? x)];
    dragFrom = null;
    show(...(to - from > 4 ? [timeOf(from), timeOf(to)] : view));
  };
  canvas.onpointerleave = () => (tip.hidden = true);
  canvas.onwheel = (event) => {
    if (!event.ctrlKey && !event.shiftKey) return;
    event.preventDefault();
    const [turn, pivot] = [event.deltaY || event.deltaX, timeOf(event.offsetX)];
    const zoomed = (time) => pivot + (time - pivot) * Math.exp(turn / 300);
    show(...view.map(event.ctrlKey ? zoomed : (time) => time + timeOf(LEFT + turn) - view[0]));
  };
  canvas.ondblclick = box("whole").onclick = () => show(0, data.end);
  root.querySelector(".controls").onchange = draw;
  addEventListener("resize", draw);

  const used = new Set(data.regions.map(([, kind]) => kind));
  const legend = Object.entries(COLOURS).filter(([kind]) => used.has(kind));
  if (data.path.length) legend.push(["critical path", PATH]);
  for (const [kind, colour] of [["outside MPI", OUTSIDE], ...legend]) {
    const entry = Object.assign(document.createElement("span"), { textContent: kind });
    entry.style.borderColor = colour;
    root.querySelector(".legend").append(entry, " ");
  }
  box("messages").checked = data.arrows.length <= 500;
  draw();
})();
