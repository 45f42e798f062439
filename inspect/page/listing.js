// One pane of code. Lines are plain text until they come near the view, so that a long listing opens at once and the
// browser can still search it.
"use strict";

const LINE_HEIGHT = 18;
const CHUNK_LINES = 128;

/** A pattern whose named groups are the classes of tokens. */
function syntax(classes) {
  const groups = Object.entries(classes).map(([name, pattern]) => `(?<${name}>${pattern.source})`);
  return new RegExp(groups.join("|"), "g");
}

const NUMBER = /(?<![\w%$])\d[\w.]*(?:(?<=e)[-+]\w+)?/;
const SYNTAX = {
  description: syntax({
    comment: /#.*/,
    string: /"[^"]*"|'[^']*'/,
    keyword: /\b(?:def|return|if|elif|else|for|in|not|and|or|assert|pass|True|False|None)\b/,
    type: /\b(?:[uif]\d+(?:e\dm\d)?|bf16|bool|int|float|Tensor)\b/,
    number: NUMBER,
  }),
  cuda: syntax({
    comment: /\/\/.*/,
    string: /"[^"]*"/,
    keyword: /#\w+|\b(?:__\w+__|const(?:expr)?|if|else|for|while|break|return|struct|template|using|extern|asm)\b/,
    type: /\b(?:[uif]\d+(?:e\dm\d)?|bf16|bool|int|unsigned|float|double|void|auto|[A-Z][a-z]\w+)\b/,
    number: NUMBER,
  }),
  ptx: syntax({
    comment: /\/\/.*/,
    string: /\$\w+/,
    keyword: /(?<=^\s*(?:@\S+\s+|\{\s*)?)\.?[a-z]\w*/,
    type: /\.[a-z][\w:]*/,
    number: NUMBER,
  }),
};

/** The browser would measure tab stops from the gutter. */
function untabbed(line) {
  return line.replace(/([^\t]*)\t/gy, (_, before) => before + " ".repeat(4 - before.length % 4));
}

function coloured(text, pattern) {
  const parts = [];
  let end = 0;
  for (const match of text.matchAll(pattern)) {
    const kind = Object.keys(match.groups).find((name) => match.groups[name] !== undefined);
    parts.push(text.slice(end, match.index), html("span", { class: kind }, match[0]));
    end = match.index + match[0].length;
  }
  return [parts, text.slice(end)];
}

class Listing {
  /** `choose` gets the number of a clicked line, from 1. `isLinked` tells whether one leads anywhere. */
  constructor(id, title, text, { choose, isLinked }) {
    Object.assign(this, { id, choose, isLinked, rows: new Map(), lit: new Set(), chosen: 0, stop: -1 });
    this.lines = text.replace(/(\r\n|\r|\n)$/, "").split(/\r\n|\r|\n/).map((line) => untabbed(visible(line)));
    this.status = html("span", { class: "status", "aria-live": "polite" });
    this.marks = html("canvas", { class: "marks", width: 1, onclick: (event) => this.jump(event) });
    this.buttons = [
      html("button", { "aria-label": "Previous lit lines", onclick: () => this.step(-1) }, "↑"),
      html("button", { "aria-label": "Next lit lines", onclick: () => this.step(1) }, "↓"),
    ];
    const widen = html("button", { title: "Widen this pane", onclick: () => this.widen() }, "↔");
    this.view = html("div", { class: "view", tabindex: 0, onkeydown: (event) => this.press(event) });
    this.view.append(this.sheet());
    filled(byId(id), {}, [
      html("div", { class: "bar" }, html("h2", {}, title), this.status, this.buttons, widen),
      html("div", { class: "body" }, this.view, this.marks),
    ]);
    this.light([]);
  }

  sheet() {
    const columns = (line) => line.replace(/[\u1100-\uffff]/g, "  ").length;
    const widest = this.lines.reduce((most, line) => Math.max(most, columns(line)), 0);
    const gutter = String(this.lines.length).length + 3;
    const style = `--line: ${LINE_HEIGHT}px; --gutter: ${gutter}ch; width: ${widest + gutter + 2}ch`;
    const sheet = html("div", { class: "sheet", style, onclick: (event) => this.click(event) });
    const nearby = (entries) => entries.forEach((entry) => entry.isIntersecting && this.dress(entry.target));
    const observer = new IntersectionObserver(nearby, { root: this.view, rootMargin: "600px" });
    for (let first = 0; first < this.lines.length; first += CHUNK_LINES) {
      const lines = this.lines.slice(first, first + CHUNK_LINES);
      const height = `height: ${lines.length * LINE_HEIGHT}px`;
      const chunk = html("div", { class: "chunk bare", "data-first": first, style: height }, lines.join("\n"));
      sheet.append(chunk);
      observer.observe(chunk);
    }
    return sheet;
  }

  /** Turns a chunk's text into numbered, coloured lines. */
  dress(chunk) {
    if (!chunk.classList.contains("bare")) return;
    chunk.classList.remove("bare");
    const first = Number(chunk.dataset.first);
    const rows = this.lines.slice(first, first + CHUNK_LINES).map((text, at) => {
      const line = first + at + 1;
      const classes = this.isLinked(line) ? "line linked" : "line";
      const row = html("div", { class: classes, "data-line": line }, coloured(text, SYNTAX[this.id]));
      this.rows.set(line, row);
      this.paint(row, line);
      return row;
    });
    chunk.replaceChildren(...rows);
  }

  paint(row, line) {
    row.classList.toggle("lit", this.lit.has(line));
    row.classList.toggle("chosen", line === this.chosen);
  }

  click(event) {
    const row = event.target.closest(".line");
    if (row && getSelection().isCollapsed) this.choose(Number(row.dataset.line));
  }

  press(event) {
    const direction = { ArrowUp: -1, ArrowDown: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    const exists = (line) => line >= 1 && line <= this.lines.length;
    let line = (this.chosen || this.firstInView()) + direction;
    while (exists(line) && !this.isLinked(line)) line += direction;
    if (exists(line)) this.choose(line);
  }

  /** Lights `lines`, and marks the one of them that was `chosen`, if any. */
  light(lines, chosen = 0) {
    const sorted = [...new Set(lines)].sort((a, b) => a - b);
    Object.assign(this, { lit: new Set(sorted), chosen, stop: -1 });
    this.stops = sorted.filter((line, at) => at === 0 || line - sorted[at - 1] > 8);
    this.rows.forEach((row, line) => this.paint(row, line));
    const total = counted(this.lines.length, "line");
    this.status.textContent = sorted.length > 0 ? `${grouped(sorted.length)} of ${total}` : total;
    this.buttons.forEach((button) => (button.disabled = sorted.length === 0));
    this.marks.height = this.view.clientHeight;
    const pen = this.marks.getContext("2d");
    pen.fillStyle = getComputedStyle(this.marks).color;
    const height = this.marks.height * LINE_HEIGHT / this.view.scrollHeight;
    for (const line of sorted) pen.fillRect(0, Math.floor((line - 1) * height), 1, Math.max(Math.ceil(height), 2));
  }

  widen() {
    const pane = byId(this.id);
    const widens = !pane.classList.contains("wide");
    for (const each of pane.parentElement.children) each.classList.toggle("wide", widens && each === pane);
  }

  firstInView() {
    return Math.ceil(this.view.scrollTop / LINE_HEIGHT) + 1;
  }

  /** Scrolls only if the line is out of sight. */
  reveal(line) {
    const offset = line - this.firstInView();
    if (offset < 0 || offset + 2 > this.view.clientHeight / LINE_HEIGHT) this.scrollTo(line, 0.3);
  }

  /** Puts the line at this share of the view's height. */
  scrollTo(line, share = 0) {
    this.view.scrollTop = (line - 1 - Math.round(share * this.view.clientHeight / LINE_HEIGHT)) * LINE_HEIGHT;
  }

  step(direction) {
    this.stop = (Math.max(this.stop, 0) + direction + this.stops.length) % this.stops.length;
    this.scrollTo(this.stops[this.stop], 0.3);
  }

  jump(event) {
    this.scrollTo(Math.round(event.offsetY / this.marks.clientHeight * this.view.scrollHeight / LINE_HEIGHT), 0.5);
  }
}
