// Draws each kernel as a frame around the operations that it does. In a large graph the frames begin folded.
"use strict";

const MOST_UNFOLDED_BOXES = 400;
const MOST_FOLDED_TENSORS = 6;
const CHARACTER_WIDTH = 6.7;
const FRAME_PADDING = 12;
const FRAME_TITLE = 24;

function shortened(text, most) {
  return text.length > most ? `${text.slice(0, most - 1)}…` : text;
}

function isTensor(box) {
  return box.kind === "read" || box.kind === "write";
}

/** A kernel's boxes, with their sources as references. */
function unfoldedBoxes(kernel) {
  const boxes = kernel.boxes.map((box) => ({ ...box, lines: [box.line], tensors: isTensor(box) ? [box.label] : [] }));
  for (const box of boxes) box.sources = [...new Set(box.from)].map((at) => boxes[at]);
  return boxes;
}

/** One box for all of a kernel's work, between its tensors, or between a box for each side if they are many. */
function foldedBoxes(kernel) {
  const boxes = unfoldedBoxes(kernel);
  const merged = (kind, some, noun) => ({
    kind,
    label: counted(some.length, noun),
    sources: [],
    lines: some.map((box) => box.line),
    tensors: some.flatMap((box) => box.tensors),
  });
  const side = (kind) => {
    const some = boxes.filter((box) => box.kind === kind);
    return some.length > MOST_FOLDED_TENSORS ? [merged(kind, some, "tensor")] : some;
  };
  const [reads, writes] = [side("read"), side("write")];
  const work = merged("folded", boxes.filter((box) => !isTensor(box) && box.kind !== "number"), "operation");
  work.sources = reads;
  for (const box of writes) box.sources = [work];
  return [...reads, work, ...writes];
}

function measure(box) {
  const named = box.name && !isTensor(box) && box.name !== box.label;
  box.prefix = named ? `${shortened(box.name, 16)} = ` : "";
  box.text = shortened(box.label, box.kind === "number" ? 10 : 24);
  box.width = (box.prefix + box.text).length * CHARACTER_WIDTH + (box.kind === "number" ? 4 : 14);
  box.height = box.kind === "number" ? 12 : 20;
  box.weight = box.sources.length === 0 ? 0.001 : 1;
}

/** From where `from` leaves its column to the left side of `to`. */
function curve(from, to) {
  const middle = (from.right + to.left) / 2;
  return `M${from.x + from.width / 2},${from.y}H${from.right}` +
    `C${middle},${from.y} ${middle},${to.y} ${to.left},${to.y}H${to.x - to.width / 2}`;
}

class GraphView {
  /** `chooseLine` gets the description line of a clicked box. */
  constructor(kernels, chooseLine) {
    Object.assign(this, { kernels, chooseLine, canvas: byId("canvas"), boxes: [], lit: new Set(), scale: 1 });
    const isLarge = kernels.reduce((sum, kernel) => sum + kernel.boxes.length, 0) > MOST_UNFOLDED_BOXES;
    this.folded = kernels.map(() => isLarge);
    if (kernels.length === 0) {
      this.canvas.append(html("p", { class: "faint" }, "This launch has nothing to compute, so it has no kernel."));
      return;
    }
    this.draw();
    // What can't fit and stay legible has to scroll anyway.
    const fitting = (this.canvas.clientWidth - 1) / this.width;
    this.zoom(fitting < 0.72 ? 0.95 : Math.min(fitting, 1.15));
    filled(byId("zoom-in"), { onclick: () => this.zoom(Math.min(this.scale * 1.25, 2)) }, []);
    filled(byId("zoom-out"), { onclick: () => this.zoom(Math.max(this.scale / 1.25, 0.05)) }, []);
  }

  /** Each kernel's boxes, where a read of what an earlier kernel wrote comes from that write. */
  connectedGroups() {
    const writers = new Map();
    return this.kernels.map((kernel, at) => {
      const boxes = (this.folded[at] ? foldedBoxes : unfoldedBoxes)(kernel);
      for (const box of boxes.filter(({ kind }) => kind === "read")) {
        box.sources = [...new Set(box.tensors.flatMap((tensor) => writers.get(tensor) ?? []))];
      }
      for (const box of boxes.filter(({ kind }) => kind === "write")) {
        box.tensors.forEach((tensor) => writers.set(tensor, box));
      }
      boxes.forEach(measure);
      return boxes;
    });
  }

  draw() {
    const groups = this.connectedGroups();
    const titleWidths = this.kernels.map((kernel) => (kernel.name.length + 3) * CHARACTER_WIDTH);
    const { width, height, spans } = layOut(groups, 2 * FRAME_PADDING + 22, titleWidths);
    const margin = 2 * FRAME_PADDING;
    this.boxes = groups.flat();
    this.width = width + 2 * margin;
    this.height = height + 2 * margin + FRAME_TITLE;
    this.picture = svg(
      "svg",
      { viewBox: `${-margin} ${-margin - FRAME_TITLE} ${this.width} ${this.height}` },
      spans.map((span, at) => this.frame(at, span, height)),
      this.boxes.map((box) => this.edges(box)),
      this.boxes.map((box) => this.shape(box)),
    );
    this.resize();
    this.canvas.replaceChildren(this.picture);
    this.paint();
  }

  frame(at, { left, right }, height) {
    const top = -FRAME_PADDING - FRAME_TITLE;
    const toggle = () => {
      this.folded[at] = !this.folded[at];
      this.draw();
    };
    const onkeydown = (event) => event.key === "Enter" && toggle();
    const size = { width: right - left + 2 * FRAME_PADDING, height: height + FRAME_PADDING - top };
    return svg(
      "g",
      { class: `frame ${hueOf(at)}` },
      svg("rect", { x: left - FRAME_PADDING, y: top, rx: 8, ...size }),
      svg(
        "text",
        { x: left, y: top + 15, role: "button", tabindex: 0, onclick: toggle, onkeydown },
        `${this.folded[at] ? "▸" : "▾"} ${this.kernels[at].name}`,
      ),
    );
  }

  /** The box's track, and the edges that leave it for the boxes that use the value. */
  edges(box) {
    const path = box.track.flatMap((item) => item.after.map((next) => curve(item, next))).join("");
    box.wire = svg("path", { class: box.kind === "write" ? "edge memory" : "edge", d: path });
    return box.wire;
  }

  shape(box) {
    const { x, y, width, height, kind, line } = box;
    const tip = [box.name && box.name !== box.label ? `${box.name} = ${box.label}` : box.label, box.type];
    box.element = svg(
      "g",
      { class: `box ${kind}`, onclick: () => line > 0 && this.chooseLine(line) },
      svg("title", {}, [...tip, line > 0 && `line ${line}`].filter(Boolean).join("\n")),
      svg("rect", { x: x - width / 2, y: y - height / 2, width, height, rx: isTensor(box) ? height / 2 : 4 }),
      svg("text", { x, y }, svg("tspan", { class: "variable" }, box.prefix), box.text),
    );
    return box.element;
  }

  resize() {
    filled(this.picture, { width: this.width * this.scale, height: this.height * this.scale }, []);
  }

  zoom(scale) {
    const half = this.canvas.clientWidth / 2;
    const left = this.canvas.scrollLeft > 0 ? (this.canvas.scrollLeft + half) * scale / this.scale - half : 0;
    this.scale = scale;
    this.resize();
    this.canvas.scrollLeft = left;
  }

  /** Returns the boxes that are lit. */
  paint() {
    return this.boxes.filter((box) => {
      const lit = box.lines.some((line) => this.lit.has(line));
      box.wire.classList.toggle("lit", lit);
      return box.element.classList.toggle("lit", lit);
    });
  }

  /** Lights the boxes of these description lines, and scrolls to the first if none is in sight. */
  light(lines) {
    this.lit = new Set(lines);
    const places = this.paint().map((box) => box.element.getBoundingClientRect());
    const view = this.canvas.getBoundingClientRect();
    const inSight = ({ left, right, top, bottom }) =>
      left >= view.left && right <= view.right && top >= view.top && bottom <= view.bottom;
    if (places.length === 0 || places.some(inSight)) return;
    this.canvas.scrollBy(places[0].x - view.x - view.width / 2, places[0].y - view.y - view.height / 2);
  }
}
