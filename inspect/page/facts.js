// The numbers and the tables: of the whole launch, of each kernel, and of the variant.
"use strict";

function showBytes(bytes) {
  const unit = Math.max(0, Math.min(4, Math.floor(Math.log10(bytes) / 3)));
  return `${(bytes / 1000 ** unit).toFixed(unit > 0 ? 1 : 0)} ${["B", "kB", "MB", "GB", "TB"][unit]}`;
}

function showExtent(extent) {
  return (extent[1] * extent[2] === 1 ? extent.slice(0, 1) : extent).map(grouped).join(" × ");
}

/** Bars for bytes moved, the fewest possible and unfused execution, of which any may be unknown. */
function byteBars(moved, fewest, unfused) {
  const rows = [["fewest", fewest], ["moved", moved], ["unfused", unfused]].filter(([, bytes]) => bytes !== undefined);
  const most = Math.max(1, ...rows.map(([, bytes]) => bytes));
  return html("div", { class: "bytes" }, rows.map(([name, bytes]) => [
    html("span", { class: "faint" }, name),
    html("span", {}, html("i", { class: name, style: `width: ${100 * bytes / most}%` })),
    html("b", {}, showBytes(bytes)),
    html("span", { class: "faint" }, fewest > 0 ? `${(bytes / fewest).toFixed(bytes < 100 * fewest ? 2 : 0)}×` : ""),
  ]));
}

function tile(label, value, note = "") {
  return html(
    "div",
    { class: "tile" },
    html("span", { class: "faint" }, label),
    html("strong", {}, value),
    html("small", { class: "faint" }, note),
  );
}

function table(titles, rows) {
  const row = (tag, cells) => html("tr", {}, cells.map((cell) => html(tag, {}, cell)));
  return html("div", { class: "table" }, html("table", {}, row("th", titles), rows.map((cells) => row("td", cells))));
}

function code(text) {
  return html("code", {}, text);
}

function showHead({ file, plan, counts, uncounted, has_own_code: hasOwnCode }) {
  const sizes = Object.entries(plan.dims).slice(0, 8).map(([symbol, size]) => `${symbol}=${size}`);
  document.title = `${plan.fusion} · fuseplan`;
  byId("name").append(plan.fusion);
  byId("subject").append([visible(file), plan.arch, sizes.join(", ")].filter(Boolean).join("  ·  "));
  const bounds = counts && !hasOwnCode ? [counts.fewest_bytes, counts.unfused_bytes] : [];
  filled(byId("totals"), {}, [
    tile("Kernels", grouped(plan.kernels.length)),
    tile("Workspace", showBytes(plan.workspace_bytes)),
    counts ? byteBars(counts.bytes, ...bounds) : html("p", { class: "warning" }, `Not counted: ${uncounted}`),
  ]);
}

function kernelTiles(kernel) {
  const { grid, block, cluster, resident, registers, spill_bytes: spilled, counts } = kernel;
  const shared = `${showBytes(kernel.static_shared_bytes)} static, ${showBytes(kernel.shared_bytes)} dynamic`;
  const moved = counts && counts.bytes_read + counts.bytes_written;
  const clustered = cluster[0] > 1 ? `, ${cluster[0]} to a cluster` : "";
  const percent = (share) => `${Math.round(100 * share)}%`;
  return html(
    "div",
    { class: "tiles" },
    tile("Blocks", showExtent(grid), `of ${showExtent(block)} threads${clustered}`),
    tile("Registers", String(registers), spilled > 0 ? `${showBytes(spilled)} spilled` : "none spilled"),
    tile("Shared memory", showBytes(kernel.static_shared_bytes + kernel.shared_bytes), shared),
    tile(
      "Occupancy",
      percent(resident.warps / resident.most_warps),
      `${resident.warps} of ${resident.most_warps} warps, limited by ${resident.limit}`,
    ),
    counts ? tile("16-byte loads", percent(counts.wide_loads), `and ${percent(counts.wide_stores)} of stores`) : null,
    byteBars(moved, kernel.fewest_bytes, kernel.unfused_bytes),
  );
}

function signatureTable(kernel) {
  return table(
    ["Offset", "Parameter", "KernelArgId", "Its value", "At this launch"],
    kernel.params.map(({ offset, type, name, kind, value }, at) => {
      const { id, origin, example } = kernel.origins[at];
      const isPointer = kind === "input" || kind === "output";
      const remark = html("span", { class: "faint" }, origin && ` is ${origin}`);
      return [
        String(offset),
        html("code", { class: "unbroken" }, html("span", { class: "type" }, type), ` ${name}`),
        html("code", { class: `id ${kind}` }, id),
        isPointer ? ["the address of ", origin] : [code(value), remark],
        code(example),
      ];
    }),
  );
}

/** Text in which each `line 12` leads to that line of the description. */
function withLineLinks(text, links) {
  return text.split(/\b(line \d+)/).map((part, at) =>
    at % 2 === 0 ? part : html("button", { class: "link", onclick: () => links.line(Number(part.slice(5))) }, part));
}

function kernelCard(kernel, at, links) {
  const fact = (term, details) => [html("dt", { class: "faint" }, term), html("dd", {}, details)];
  const signature = `Signature: ${counted(kernel.params.length, "argument")} in ${kernel.param_bytes} bytes`;
  const openIfShort = kernel.params.length <= 24 ? { open: "" } : {};
  return html(
    "article",
    { class: `card kernel ${hueOf(at)}` },
    html(
      "div",
      { class: "bar" },
      html("h2", {}, kernel.name),
      html("button", { onclick: () => links.kernel(kernel) }, "Show its code"),
    ),
    kernelTiles(kernel),
    html(
      "dl",
      {},
      kernel.pieces.map(({ schedule, writes }) => fact("Schedule", [`${schedule}; writes `, code(writes.join(", "))])),
      kernel.reasons.map((reason) => fact("Split because", withLineLinks(reason, links))),
    ),
    html("details", openIfShort, html("summary", {}, signature), signatureTable(kernel)),
  );
}

function showVariant({ plan, symbols }) {
  const sizes = Object.entries(plan.dims).map(([symbol, size]) => [code(symbol), symbols[symbol], code(String(size))]);
  const guards = plan.guards.length > 0 ? plan.guards.map(code) : ["None: this variant is right for every launch."];
  filled(byId("variant"), {}, [
    html("div", { class: "bar" }, html("h2", {}, "This variant")),
    html(
      "div",
      { class: "halves" },
      table(["Symbol", "Comes from", "At this launch"], sizes),
      table(["Guards: it is used where all of these hold"], guards.map((guard) => [guard])),
    ),
  ]);
}
