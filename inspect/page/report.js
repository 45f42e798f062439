// Reads the data, builds the page, and links the description, the CUDA, the PTX and the graph.
"use strict";

const data = JSON.parse(byId("data").textContent);
const kernels = data.plan.kernels.map((kernel, at) => ({
  ...kernel,
  ...data.details[at],
  counts: data.counts?.kernels[at],
}));

/** From lists of lines, one for each line of a listing, to the listing's lines for each of those. */
function inverted(origins) {
  const uses = new Map();
  origins.forEach((lines, at) => {
    for (const line of lines) {
      if (!uses.has(line)) uses.set(line, []);
      uses.get(line).push(at + 1);
    }
  });
  return (line) => uses.get(line) ?? [];
}

const descriptionOfCuda = (line) => (data.cuda_origins[line - 1] > 0 ? [data.cuda_origins[line - 1]] : []);
const cudaOfPtx = (line) => data.ptx_origins[line - 1] ?? [];
const cudaOfDescription = inverted(data.cuda_origins.map((_, at) => descriptionOfCuda(at + 1)));
const ptxOfCuda = inverted(data.ptx_origins);

/** For a line of each pane, the lines of all three that go with it. The first of each is brought into sight. */
const RELATED = {
  description(line) {
    const cuda = cudaOfDescription(line);
    return { description: [line], cuda, ptx: cuda.flatMap(ptxOfCuda).sort((a, b) => a - b) };
  },
  cuda(line) {
    const ptx = ptxOfCuda(line);
    // A line of a helper function belongs to the kernels' lines that call it.
    const callers = [line, ...new Set(ptx.map((instruction) => cudaOfPtx(instruction)[0]))];
    return { description: callers.flatMap(descriptionOfCuda), cuda: callers, ptx };
  },
  ptx(line) {
    const cuda = cudaOfPtx(line);
    return { description: cuda.flatMap(descriptionOfCuda), cuda, ptx: [line] };
  },
};

function choose(pane, line) {
  const related = RELATED[pane](line);
  for (const [id, listing] of Object.entries(listings)) {
    listing.light(related[id], id === pane ? line : 0);
    if (related[id].length > 0) listing.reveal(related[id][0]);
  }
  graph.light(related.description);
  history.replaceState(null, "", `#${pane}-${line}`);
}

function clear() {
  for (const listing of Object.values(listings)) listing.light([]);
  graph.light([]);
  history.replaceState(null, "", "#");
}

function followAddress() {
  const [, pane, line] = location.hash.match(/^#(description|cuda|ptx)-(\d+)$/) ?? [];
  if (pane) choose(pane, Number(line));
}

function listingOf(pane, title) {
  const isLinked = {
    description: (line) => cudaOfDescription(line).length > 0,
    cuda: (line) => descriptionOfCuda(line).length + ptxOfCuda(line).length > 0,
    ptx: (line) => cudaOfPtx(line).length > 0,
  }[pane];
  return new Listing(pane, title, data[pane], { choose: (line) => choose(pane, line), isLinked });
}

function scrollToText(listing, ...texts) {
  listing.scrollTo(listing.lines.findIndex((line) => texts.every((text) => line.includes(text))) + 1, 0.05);
}

function scrollToKernel({ name }) {
  scrollToText(listings.cuda, "__global__", ` ${name}(`);
  scrollToText(listings.ptx, `.entry ${name}(`);
}

/** Does `action`, and brings the code into sight. */
function inCode(action) {
  return (target) => {
    action(target);
    byId("code").scrollIntoView({ block: "nearest" });
  };
}

showHead(data);
const links = { line: inCode((line) => choose("description", line)), kernel: inCode(scrollToKernel) };
filled(byId("kernels"), {}, kernels.map((kernel, at) => kernelCard(kernel, at, links)));
showVariant(data);
const graph = new GraphView(kernels, (line) => choose("description", line));
const listings = {
  description: listingOf("description", "Description"),
  cuda: listingOf("cuda", "CUDA"),
  ptx: listingOf("ptx", "PTX"),
};
listings.description.status.textContent = "click a line in any pane";
scrollToText(listings.description, `def ${data.plan.fusion}(`);
if (kernels.length > 0) scrollToKernel(kernels[0]);
followAddress();
addEventListener("hashchange", followAddress);
addEventListener("keydown", (event) => event.key === "Escape" && clear());
