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
