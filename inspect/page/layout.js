// Lays out a graph from left to right, in columns. A value that passes a column takes one thin slot in it, however many
// edges share it, so edges never run under a box.
"use strict";

const COLUMN_GAP = 20;
const ROW_GAP = 7;
const HEADROOM = 28;

/** Each box goes as late as it can in its group, and the groups follow one another. Returns the number of columns. */
function assignColumns(groups) {
  let columns = 0;
  for (const boxes of groups) {
    const depths = new Map(boxes.map((box) => [box, 0]));
    let deepest = 0;
    for (const box of [...boxes].reverse()) {
      deepest = Math.max(deepest, depths.get(box));
      for (const source of box.sources) {
        if (depths.has(source)) depths.set(source, Math.max(depths.get(source), depths.get(box) + 1));
      }
    }
    for (const box of boxes) box.column = columns + deepest - depths.get(box);
    columns += deepest + 1;
  }
  return columns;
}

/** Fills the columns with boxes and slots, each joined only to neighbours in the next column. */
function fillColumns(boxes, count) {
  const columns = Array.from({ length: count }, () => []);
  const place = (item) => {
    columns[item.column].push(Object.assign(item, { before: [], after: [] }));
    return item;
  };
  const join = (from, to) => {
    from.after.push(to);
    to.before.push(from);
    return to;
  };
  for (const box of boxes) {
    place(box).track = [box];
    for (const source of box.sources) {
      const { track } = source;
      while (track.at(-1).column < box.column - 1) {
        track.push(join(track.at(-1), place({ column: track.at(-1).column + 1, width: 0, height: 0, weight: 0.5 })));
      }
      join(track[box.column - 1 - source.column], box);
    }
  }
  return columns;
}

/** Keeps a column's order, and moves each item as little from its wish as the gaps and the `height` allow. */
function spread(column, height) {
  const runs = [];
  let offset = 0;
  for (const item of column) {
    item.offset = offset + item.height / 2;
    offset += item.height + ROW_GAP;
    const weight = item.weight ?? 1;
    const run = { sum: weight * (item.wish - item.offset), weight, length: 1 };
    while (runs.length > 0 && runs.at(-1).sum / runs.at(-1).weight > run.sum / run.weight) {
      for (const [field, amount] of Object.entries(runs.pop())) run[field] += amount;
    }
    runs.push(run);
  }
  let at = 0;
  for (const run of runs) {
    const shift = Math.max(0, Math.min(run.sum / run.weight, height + ROW_GAP - offset));
    for (const item of column.slice(at, (at += run.length))) item.y = shift + item.offset;
  }
}

/** Draws each item toward its neighbours on one side, and sorts by that, which undoes most crossings. */
function sweep(columns, side, height) {
  for (const column of side === "before" ? columns : [...columns].reverse()) {
    for (const item of column) {
      const total = (amount) => item[side].reduce((sum, other) => sum + (other.weight ?? 1) * amount(other), 0);
      item.wish = item[side].length > 0 ? total((other) => other.y) / total(() => 1) : item.y ?? height / 2;
    }
    spread(column.sort((a, b) => a.wish - b.wish), height);
  }
}

/**
 * `groups` are lists of boxes, sources first. Each has a `width`, a `height`, `sources`, and a `weight` with which it
 * keeps its edges straight. This gives each box its centre `x` and `y`, and its `track`: itself and then its slots,
 * each with the `left` and `right` of its column.
 * Returns the size of the whole, and the `left` and `right` of each group, between which there is `groupGap`.
 */
function layOut(groups, groupGap, leastWidths) {
  const columns = fillColumns(groups.flat(), assignColumns(groups));
  // Without a limit, a long chain would drift up or down.
  const heightOf = (column) => column.reduce((sum, item) => sum + item.height + ROW_GAP, 0);
  const height = columns.reduce((most, column) => Math.max(most, heightOf(column)), 0) + HEADROOM;
  for (const side of ["after", "before", "after", "before", "after", "before", "after"]) sweep(columns, side, height);
  const items = columns.flat();
  const top = items.reduce((least, item) => Math.min(least, item.y - item.height / 2), Infinity);
  const bottom = items.reduce((most, item) => Math.max(most, item.y + item.height / 2), -Infinity);
  let left = 0;
  let next = 0;
  const spans = groups.map((boxes, at) => {
    const own = columns.slice(next, (next = boxes.at(-1).column + 1));
    const widths = own.map((column) => column.reduce((most, item) => Math.max(most, item.width), 0));
    const needed = widths.reduce((sum, width) => sum + width + COLUMN_GAP, -COLUMN_GAP);
    const span = { left, right: left + Math.max(needed, leastWidths[at]) };
    left += (span.right - left - needed) / 2;
    own.forEach((column, index) => {
      const right = left + widths[index];
      for (const item of column) Object.assign(item, { left, right, x: (left + right) / 2, y: item.y - top });
      left = right + COLUMN_GAP;
    });
    left = span.right + groupGap;
    return span;
  });
  return { width: left - groupGap, height: bottom - top, spans };
}
