"use strict";
const figures = JSON.parse(document.getElementById("figures").textContent);
const plots = document.querySelectorAll(".chart");
for (const plot of plots) {
  const { data, layout } = figures[plot.id];
  Plotly.newPlot(plot, data, layout, { displayModeBar: false, responsive: true });
}

// Paper sends no resize event, so the plots get a width that fits both A4 and Letter.
const setWidth = (width) => plots.forEach((plot) => Plotly.relayout(plot, { width }));
addEventListener("beforeprint", () => setWidth(640));
addEventListener("afterprint", () => setWidth(null));

// Saving a figure. Plotly draws its own; the others are drawn again without the page's styles.
const tables = JSON.parse(document.getElementById("tables").textContent);
const FONT = "12px sans-serif";

function shape(tag, attributes, ...children) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  made.append(...children);
  return made;
}

// XML cannot hold control characters.
const label = (element, x, y, anchor = "start") =>
  shape("text", { x, y, "text-anchor": anchor }, element.textContent.replace(/[\p{Cc}\ufffe\uffff]/gu, " "));

function textWidth(element) {
  const pen = document.createElement("canvas").getContext("2d");
  pen.font = FONT;
  return Math.ceil(pen.measureText(element.textContent).width);
}

function barShapes(figure) {
  const bars = [...figure.querySelectorAll(".bar")];
  const left = 16 + Math.max(...bars.map((bar) => textWidth(bar.previousElementSibling)));
  const shapes = bars.flatMap((bar, at) => {
    const [y, width] = [44 + 20 * at, 3 * parseFloat(bar.style.width)];
    return [
      label(bar.previousElementSibling, left - 8, y, "end"),
      shape("rect", { x: left, y: y - 9, width, height: 10, fill: "#0f6e72" }),
      label(bar.nextElementSibling, left + width + 6, y),
    ];
  });
  return { shapes, width: left + 370, height: 36 + 20 * bars.length };
}

function curveShapes(figure) {
  const shapes = [...figure.querySelector("svg").children].map((part) => {
    const [copy, style] = [part.cloneNode(true), getComputedStyle(part)];
    for (const name of ["fill", "stroke", "stroke-width", "opacity", "font-size", "text-anchor"]) {
      copy.setAttribute(name, style.getPropertyValue(name));
    }
    return copy;
  });
  const [first, last] = figure.querySelectorAll(".ends bdi");
  const scale = figure.querySelector(".ends i");
  const curve = shape("g", { transform: "translate(0 24) scale(1.5)" }, ...shapes);
  const ends = [label(first, 51, 208), label(last, 354, 208, "end")];
  if (scale) ends.push(label(scale, 202, 208, "middle"));
  return { shapes: [curve, ...ends], width: 364, height: 218 };
}

async function svgOf(figure) {
  const plot = figure.querySelector(".chart");
  if (plot) {
    const url = await Plotly.toImage(plot, { format: "svg", width: 640, height: 360 });
    return decodeURIComponent(url.slice(url.indexOf(",") + 1));
  }
  const title = figure.querySelector("figcaption :is(h3, bdi)");
  const drawn = figure.querySelector(".bars") ? barShapes(figure) : curveShapes(figure);
  const [width, height] = [Math.max(drawn.width, textWidth(title) + 16), drawn.height];
  const svg = shape(
    "svg",
    { width, height, viewBox: `0 0 ${width} ${height}`, style: `font: ${FONT}` },
    shape("rect", { width, height, fill: "white" }),
    label(title, 8, 18),
    ...drawn.shapes,
  );
  return new XMLSerializer().serializeToString(svg);
}

for (const buttons of document.querySelectorAll(".save")) {
  const [svg, csv] = buttons.children;
  const { name } = buttons.dataset;
  svg.addEventListener("click", async () =>
    saveFile(`${name}.svg`, "image/svg+xml", await svgOf(buttons.closest("figure"))));
  csv.addEventListener("click", () => saveCsv(`${name}.csv`, tables[name]));
}
