// Boxes are elements and not a canvas, so that their names print sharply and can be read aloud.
(() => {
  "use strict";
  const ROW = 1.3; // in rem
  const NARROWEST = 0.002;
  const whole = document.currentScript.parentElement;
  const data = JSON.parse(whole.querySelector("script[type='application/json']").textContent);
  const [picture, caption, search, reset] = [".flames", ".chosen", "input", "button"].map((one) =>
    whole.querySelector(one),
  );

  const boxes = [];
  for (const [position, name, kind, width, text] of data.boxes) {
    const caller = boxes[position];
    const before = caller?.callees.at(-1);
    const left = before ? before.left + before.width : (caller?.left ?? 0);
    const depth = caller ? caller.depth + 1 : 0;
    boxes.push({ caller, name, kind, width, text, left, depth, callees: [] });
    caller?.callees.push(boxes.at(-1));
  }
  let [zoomed, chosen] = [boxes[0], boxes[0]];

  const isUnder = (box, above) => box !== undefined && (box === above || isUnder(box.caller, above));
  const isDrawn = (box) =>
    isUnder(zoomed, box) || (box.width >= NARROWEST * zoomed.width && isUnder(box, zoomed));
  const isFound = (box) =>
    search.value !== "" && box.name.toLowerCase().includes(search.value.toLowerCase());

  function element(box) {
    const one = document.createElement("div");
    const left = Math.max((box.left - zoomed.left) / zoomed.width, 0);
    one.textContent = box.name;
    one.title = box.text;
    one.classList.toggle("found", isFound(box));
    one.style.left = `${100 * left}%`;
    one.style.width = `${100 * Math.min(box.width / zoomed.width, 1)}%`;
    one.style.top = `${ROW * box.depth}rem`;
    one.style.background = box.caller ? data.kinds[box.kind][1] : "var(--blank)";
    one.onclick = () => zoom(box);
    return one;
  }

  function draw() {
    const drawn = boxes.filter(isDrawn);
    for (const box of drawn) box.element = element(box);
    picture.replaceChildren(...drawn.map((box) => box.element));
    picture.style.height = `${ROW * (Math.max(...drawn.map((box) => box.depth)) + 1)}rem`;
    choose(chosen);
  }

  function choose(box) {
    chosen.element.classList.remove("current");
    chosen = box;
    box.element.classList.add("current");
    caption.textContent = box.text;
  }

  function zoom(box) {
    zoomed = chosen = box;
    draw();
  }

  function beside(step) {
    const row = boxes.filter((box) => box.depth === chosen.depth && isUnder(box, zoomed));
    return row[row.indexOf(chosen) + step];
  }

  // A box that is too narrow to draw is reached by zooming to it.
  function move(box) {
    if (box === undefined) return;
    if (isDrawn(box)) choose(box);
    else zoom(box);
    box.element.scrollIntoView({ block: "nearest" });
  }

  const keys = {
    ArrowUp: () => move(chosen.caller),
    ArrowDown: () => move(chosen.callees.find((box) => isUnder(zoomed, box)) ?? chosen.callees[0]),
    ArrowLeft: () => move(beside(-1)),
    ArrowRight: () => move(beside(1)),
    Enter: () => zoom(chosen),
    Escape: () => zoom(boxes[0]),
  };
  picture.onkeydown = (event) => {
    if (!(event.key in keys) || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    keys[event.key]();
  };
  reset.onclick = () => zoom(boxes[0]);
  search.oninput = () => {
    draw();
    const isInside = (box) => box !== undefined && (isFound(box) || isInside(box.caller));
    const share = boxes.filter((box) => isFound(box) && !isInside(box.caller));
    const percent = 100 * share.reduce((sum, box) => sum + box.width, 0);
    if (search.value) caption.textContent = `What was found has ${percent.toFixed(1)}% of the time.`;
  };
  draw();
})();
