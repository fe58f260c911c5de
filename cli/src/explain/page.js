"use strict";

const data = JSON.parse(document.getElementById("data").textContent);
/** @type {Element[]} The element of each item. */
const shown = [];
/** @type {number[][]} What each item became. */
const successors = data.items.map(() => []);
data.items.forEach((item, id) => item.sources.forEach(source => successors[source].push(id)));

/** @type {(parent: Element, tag: string, attributes?: object, text?: string) => Element} */
function add(parent, tag, attributes = {}, text = "") {
  const space = tag === "svg" ? "http://www.w3.org/2000/svg" : parent.namespaceURI;
  const element = parent.appendChild(document.createElementNS(space, tag));
  Object.entries(attributes).forEach(([name, value]) => element.setAttribute(name, value));
  element.textContent = text;
  return element;
}

/** @type {(parent: Element, ids: number[], drawing: {boxes: object[], paths: string[]}) => Element} */
function draw(parent, ids, { boxes, paths }) {
  const svg = add(parent, "svg");
  paths.forEach(d => add(svg, "path", { d }));
  boxes.forEach(({ corner: [x, y], size: [width, height], lines }, position) => {
    const node = (shown[ids[position]] = add(svg, "g", { "data-item": ids[position] }));
    add(node, "rect", { x, y, width, height, rx: 4 });
    lines.forEach((line, row) => add(node, "text", { x: x + width / 2, y: y + 14 * (row + 1) }, line));
  });
  return svg;
}

/** @type {(start: number, next: (id: number) => number[], mark: string) => void} */
function follow(start, next, mark) {
  const reached = new Set(next(start));
  for (const id of reached) {
    shown[id].classList.add(mark);
    next(id).forEach(further => reached.add(further));
  }
}

/** @type {(id: number) => void} */
function choose(id) {
  shown.forEach(element => element.classList.remove("chosen", "from", "became"));
  shown[id].classList.add("chosen");
  follow(id, id => data.items[id].sources, "from");
  follow(id, id => successors[id], "became");
  document.querySelector("footer").textContent = [data.items[id].text.trim(), ...data.items[id].rules].join("\n");
  for (const pane of document.querySelectorAll("section > div")) {
    const [lit, frame] = [pane.querySelector(".from, .became")?.getBoundingClientRect(), pane.getBoundingClientRect()];
    if (lit) pane.scrollBy(lit.left - frame.left - (frame.width - lit.width) / 2, lit.top - frame.top - frame.height / 3);
  }
}

document.title = document.querySelector("h1").textContent = data.title;
document.getElementById("arena").textContent =
  "Arena bytes, peak / kept: " + data.arena.map(({ phase, peak, kept }) => `${phase} ${peak} / ${kept}`).join(" · ");
const drawings = [];
for (const column of data.columns) {
  const section = add(document.querySelector("main"), "section");
  add(section, "h2", {}, column.title).onclick = () => section.classList.toggle("folded");
  const pane = add(section, "div");
  for (const { title, items, drawing } of column.groups) {
    if (title) add(pane, "h3", {}, title);
    if (drawing) drawings.push(draw(pane, items, drawing));
    else items.forEach(id => (shown[id] = add(pane, "div", { class: "line", "data-item": id }, data.items[id].text)));
  }
}
// All are measured before any is resized, so that the page is laid out once.
drawings.map(svg => svg.getBBox()).forEach(({ x, y, width, height }, position) => {
  const frame = { viewBox: [x - 6, y - 6, width + 12, height + 12].join(" "), width: width + 12, height: height + 12 };
  Object.entries(frame).forEach(([name, value]) => drawings[position].setAttribute(name, value));
});
document.querySelector("main").onclick = event => {
  const clicked = event.target.closest("[data-item]");
  if (clicked) choose(Number(clicked.dataset.item));
};
