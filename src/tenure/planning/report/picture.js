// Address against time, on a canvas: a document with an element for each of 60,000 blocks would crawl.
"use strict";

const FILLS = ["#7fb2e5", "#f2b36f", "#8ccf9b", "#c3a6e1", "#f09a9a", "#79cdd1", "#dccf72"];
const UNITS = ["B", "KiB", "MiB", "GiB", "TiB", "PiB", "EiB"];

const clamp = (value, low, high) => Math.min(Math.max(value, low), high);
const grouped = (number) => BigInt(number).toLocaleString("en-US");

function ticks(low, high, step) {
  const first = Math.ceil(low / step);
  return Array.from({ length: clamp(Math.floor(high / step) - first + 1, 0, 40) }, (_, k) => (first + k) * step);
}

function animate(section) {
  const plan = JSON.parse(section.querySelector("script").textContent);
  const [canvas, tip, finder, tally] = ["canvas", ".tip", "input", "output"].map((it) => section.querySelector(it));
  const pen = canvas.getContext("2d");
  const MARGIN = { left: 76, right: 12, top: 10, bottom: plan.operators.length ? 150 : 30 };

  const boxes = plan.ids.map((id, k) => ({
    id,
    k,
    t0: plan.lowers[k],
    t1: plan.uppers[k],
    a0: Number(plan.offsets[k]),
    a1: Number(plan.offsets[k]) + Number(plan.sizes[k]),
    fill: FILLS[[...id].reduce((hash, letter) => (hash * 31 + letter.codePointAt(0)) % 65521, 0) % FILLS.length],
    names: [id, ...(plan.aliases[k] ?? []), plan.operators[plan.lowers[k]] ?? ""].join("\n").toLowerCase(),
  }));
  boxes.sort((a, b) => a.fill.localeCompare(b.fill)); // Changing colour costs more than filling.

  const loads = new Float64Array(plan.times.length); // the bytes live in each step of time
  for (const box of boxes) {
    loads[box.t0] += box.a1 - box.a0;
    loads[box.t1] -= box.a1 - box.a0;
  }
  for (let step = 1; step < loads.length; step++) loads[step] += loads[step - 1];

  const whole = { t0: 0, t1: Math.max(plan.times.length - 1, 1), a0: 0, a1: Math.max(plan.top, 1) * 1.02 };
  let view = whole;
  let width, height; // of the plot, inside the margins
  let backdrop; // the picture without the pointer's marks
  let dragFrom = null;

  const toX = (time) => MARGIN.left + ((time - view.t0) / (view.t1 - view.t0)) * width;
  const toY = (address) => MARGIN.top + ((view.a1 - address) / (view.a1 - view.a0)) * height;

  function pointAt(event) {
    return {
      time: view.t0 + clamp((event.offsetX - MARGIN.left) / width, 0, 1) * (view.t1 - view.t0),
      address: view.a1 - clamp((event.offsetY - MARGIN.top) / height, 0, 1) * (view.a1 - view.a0),
    };
  }

  function rectangle(box) {
    const x = toX(Math.max(box.t0, view.t0));
    const y = toY(Math.min(box.a1, view.a1));
    return [x, y, toX(Math.min(box.t1, view.t1)) - x, toY(Math.max(box.a0, view.a0)) - y];
  }

  function stroke(points, colour, dashes = [], thickness = 1.5) {
    Object.assign(pen, { strokeStyle: colour, lineWidth: thickness });
    pen.setLineDash(dashes);
    pen.beginPath();
    for (const [x, y] of points) pen.lineTo(clamp(x, -1e5, 1e5), clamp(y, -1e5, 1e5));
    pen.stroke();
    pen.setLineDash([]);
  }

  function drawAxes() {
    Object.assign(pen, { fillStyle: "#5a6575", textAlign: "right", textBaseline: "middle" });
    const step = 2 ** Math.max(0, Math.ceil(Math.log2((view.a1 - view.a0) / 9)));
    const power = Math.floor(Math.log2(step * 4) / 10);
    for (const address of ticks(view.a0, view.a1, step)) {
      pen.fillText(`${address / 1024 ** power} ${UNITS[power]}`, MARGIN.left - 6, toY(address), MARGIN.left - 8);
      stroke([[MARGIN.left, toY(address)], [MARGIN.left + width, toY(address)]], "#e3e7ed", [], 1);
    }
    if (plan.operators.length) drawOperators();
    else drawTimes();
  }

  // The names stand on end, and as many are shown as there is room for.
  function drawOperators() {
    for (const step of ticks(view.t0, view.t1 - 1, Math.ceil(((view.t1 - view.t0) * 13) / width))) {
      pen.save();
      pen.translate(toX(step + 0.5), MARGIN.top + height + 5);
      pen.rotate(-Math.PI / 2);
      pen.fillText(plan.operators[step], 0, 0, MARGIN.bottom - 8);
      pen.restore();
    }
  }

  function drawTimes() {
    const label = 40 + 8 * Math.max(String(plan.times[0]).length, String(plan.times.at(-1)).length);
    pen.fillText("time", MARGIN.left - 40, MARGIN.top + height + 16);
    pen.textAlign = "center";
    for (const step of ticks(view.t0, view.t1, Math.ceil(((view.t1 - view.t0) * label) / width))) {
      pen.fillText(plan.times[step] ?? "", toX(step), MARGIN.top + height + 16);
    }
  }

  function drawLoads() {
    pen.fillStyle = "#e4e8ee";
    for (let x = 0; x < width; x++) {
      const [from, to] = [x, x + 1].map((edge) => view.t0 + (edge / width) * (view.t1 - view.t0));
      const most = loads.subarray(Math.floor(from), Math.ceil(to)).reduce((a, b) => Math.max(a, b), 0);
      const y = toY(clamp(most, view.a0, view.a1));
      pen.fillRect(MARGIN.left + x, y, 1, MARGIN.top + height - y);
    }
  }

  function drawBlocks() {
    const sought = finder.value.toLowerCase();
    const matches = new Set(boxes.filter((box) => sought && box.names.includes(sought)).map((box) => box.id));
    tally.value = sought ? `${matches.size} found` : "";
    const roomy = [];
    let fill;
    for (const box of boxes) {
      if (box.t1 <= view.t0 || box.t0 >= view.t1 || box.a1 <= view.a0 || box.a0 >= view.a1) continue;
      const [x, y, w, h] = rectangle(box);
      const found = box.names.includes(sought);
      const colour = !sought ? box.fill : found ? "#e8590c" : "#c9d0da";
      if (colour !== fill) pen.fillStyle = fill = colour;
      const least = sought && found ? 3 : 0.4;
      pen.fillRect(x, y, Math.max(w, least), Math.max(h, least));
      if (w > 5 && h > 3) roomy.push([box.id, x, y, w, h]);
    }
    Object.assign(pen, { strokeStyle: "#fff", lineWidth: 0.7, fillStyle: "#1c2430", textAlign: "center" });
    for (const [id, x, y, w, h] of roomy) {
      pen.strokeRect(x, y, w, h);
      if (h > 14 && w > 20 && pen.measureText(id).width < w - 6) pen.fillText(id, x + w / 2, y + h / 2);
    }
  }

  function drawMarks() {
    stroke([[MARGIN.left, toY(plan.bound)], [MARGIN.left + width, toY(plan.bound)]], "#c62828", [7, 4]);
    const peak = toX(plan.peak + 0.5);
    stroke([[peak, MARGIN.top], [peak, MARGIN.top + height]], "#6a1b9a", [2, 3], 2);
  }

  function draw() {
    canvas.width = canvas.clientWidth * devicePixelRatio;
    canvas.height = canvas.clientHeight * devicePixelRatio;
    width = canvas.clientWidth - MARGIN.left - MARGIN.right;
    height = canvas.clientHeight - MARGIN.top - MARGIN.bottom;
    if (width <= 0) return;
    pen.scale(devicePixelRatio, devicePixelRatio);
    pen.font = "12px system-ui, sans-serif";
    drawAxes();
    pen.beginPath();
    pen.rect(MARGIN.left, MARGIN.top, width, height);
    pen.clip();
    drawLoads();
    drawBlocks();
    drawMarks();
    backdrop = pen.getImageData(0, 0, canvas.width, canvas.height);
  }

  function outline(box) {
    pen.putImageData(backdrop, 0, 0);
    Object.assign(pen, { strokeStyle: "#1c2430", lineWidth: 1.5 });
    if (box) pen.strokeRect(...rectangle(box));
  }

  // The block under the pointer, or else the nearest within a few pixels: most are too thin to hit.
  function boxAt({ time, address }) {
    let nearest = null;
    let least = 3;
    for (const box of boxes) {
      const across = (Math.max(box.t0 - time, time - box.t1) / (view.t1 - view.t0)) * width;
      const up = (Math.max(box.a0 - address, address - box.a1) / (view.a1 - view.a0)) * height;
      if (Math.max(across, up) < least) [nearest, least] = [box, Math.max(across, up)];
    }
    return nearest;
  }

  function linesAbout({ id, k, t0, t1 }) {
    return [
      id,
      `${grouped(plan.sizes[k])} bytes at offset ${grouped(plan.offsets[k])}`,
      `live over [${plan.times[t0]}, ${plan.times[t1]})`,
      ...(plan.aliases[k] ?? []).map((alias) => `also holds ${alias}`),
    ];
  }

  function describe(event) {
    const point = event && pointAt(event);
    const box = point && boxAt(point);
    const step = point && Math.floor(point.time);
    const lines = box ? linesAbout(box) : [];
    if (plan.operators[step]) lines.push(`operator ${plan.operators[step]}: ${grouped(loads[step])} bytes live`);
    outline(box);
    tip.hidden = !lines.length;
    if (tip.hidden) return;
    tip.textContent = lines.join("\n");
    const fitsRight = event.offsetX + 14 + tip.offsetWidth < canvas.clientWidth;
    tip.style.left = `${Math.max(0, fitsRight ? event.offsetX + 14 : event.offsetX - 14 - tip.offsetWidth)}px`;
    tip.style.top = `${event.offsetY + 14}px`;
  }

  function draggedBox(event) {
    const to = pointAt(event);
    return {
      t0: Math.floor(Math.min(dragFrom.time, to.time)),
      t1: Math.ceil(Math.max(dragFrom.time, to.time)),
      a0: Math.floor(Math.min(dragFrom.address, to.address)),
      a1: Math.ceil(Math.max(dragFrom.address, to.address)),
    };
  }

  canvas.onpointerdown = (event) => {
    dragFrom = { ...pointAt(event), x: event.offsetX, y: event.offsetY };
    tip.hidden = true;
    canvas.setPointerCapture(event.pointerId);
  };
  canvas.onpointermove = (event) => (dragFrom ? outline(draggedBox(event)) : describe(event));
  canvas.onpointerup = (event) => {
    if (!dragFrom) return;
    const box = draggedBox(event);
    const dragged = Math.hypot(event.offsetX - dragFrom.x, event.offsetY - dragFrom.y) > 6;
    dragFrom = null;
    if (!dragged || box.t0 === box.t1 || box.a0 === box.a1) return describe(event);
    view = box;
    draw();
  };
  canvas.onpointercancel = () => (dragFrom = null);
  canvas.onpointerleave = () => describe(null);
  canvas.ondblclick = () => {
    view = whole;
    draw();
  };
  finder.oninput = draw;
  new ResizeObserver(draw).observe(canvas);
}

document.querySelectorAll("section").forEach(animate);
